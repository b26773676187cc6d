#include "stress/export/fields.h"

#include <string.h>

const char *field_text(const json_t *object, const char *key)
{
    const char *const text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

bool field_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(field_text(object, key), text) == 0;
}

enum verdict field_verdict(const json_t *report, const json_t *holder)
{
    if (field_is(holder, "verdict", verdict_name(VERDICT_FAIL)))
        return VERDICT_FAIL;
    return field_is(holder, "verdict", verdict_name(VERDICT_PASS)) &&
                   json_is_true(json_object_get(report, "finished"))
               ? VERDICT_PASS
               : VERDICT_INCOMPLETE;
}
