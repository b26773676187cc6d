#include "stress/app/commands.h"

enum status measure_command(const struct options *options, enum verdict *verdict, struct error *err)
{
    (void)options;
    *verdict = VERDICT_INCOMPLETE;
    return FAIL(err, STATUS_USAGE, "this build has no `pgstress measure`");
}
