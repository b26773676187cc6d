/* The subcommands. Each sets its exit code, or fails with the text for standard error. */
#ifndef PGSTRESS_APP_COMMANDS_H
#define PGSTRESS_APP_COMMANDS_H

#include "stress/app/options.h"
#include "stress/report/verdict.h"

typedef enum status command_function(const struct options *options, enum verdict *verdict,
                                     struct error *err);

command_function info_command, measure_command, report_command;

#endif
