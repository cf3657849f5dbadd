#include "query/kinds.h"

#include "jvmpulse/model/kind.h"

#include <errno.h>
#include <string.h>

static int add_row(json_t *rows, const struct jp_kind *kind)
{
    const bool has_states = kind == &jp_kinds[JP_KIND_WALL];
    const bool is_declared = jp_kind_find(kind->name) != NULL;
    json_t *row = json_pack("{ss ss sb sb sb ss ss ss ss}", "name", kind->name, "unit", kind->unit,
                            "level", kind->is_level, "states", has_states, "declared", is_declared,
                            "title", kind->title, "measure", kind->measure, "meaning",
                            kind->meaning, "whenEmpty", kind->when_empty);
    return json_array_append_new(rows, row) == 0 ? 0 : -ENOMEM;
}

json_t *kinds_declared(void)
{
    json_auto_t *rows = json_array();
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (add_row(rows, kind) != 0)
            return NULL;
    }
    return json_incref(rows);
}

/* Describes a newer agent's kind by the little that its records tell. */
static int add_undeclared(json_t *rows, const char *name, const json_t *told)
{
    const char *unit = jp_field_text(told, "unit");
    const bool is_level = json_is_true(json_object_get(told, "level"));
    /* The page writes amounts in these units itself. Any other unit has to follow the number. */
    const bool is_usual_unit = strcmp(unit, "nanoseconds") == 0 || strcmp(unit, "bytes") == 0 ||
                               strcmp(unit, "count") == 0;
    const struct jp_kind kind = {
        .name = name,
        .unit = unit,
        .is_level = is_level,
        .title = name,
        .measure = is_usual_unit ? "in all" : unit,
        .meaning = is_level ? "A kind of profile from a newer agent: width is the weight in each "
                              "process's latest report in the range."
                            : "A kind of profile from a newer agent: width is the sum of the "
                              "samples' weights.",
        .when_empty = "No agent sent samples of this kind",
    };
    return add_row(rows, &kind);
}

/* Also fills `met` with the kinds that the selection has, declared or not. */
static int list_kinds(const struct selection *selection, struct source *source, json_t *met,
                      json_t **rows, struct jp_error *error)
{
    *rows = kinds_declared();
    int result = met && *rows ? read_kinds(source, selection, met, error) : -ENOMEM;
    if (result != 0)
        return result;
    JP_AUTO_FREE const char **names = sorted_keys(met, NULL);
    if (!names)
        return -ENOMEM;
    for (size_t i = 0; names[i] && result == 0; i++) {
        if (!jp_kind_find(names[i]))
            result = add_undeclared(*rows, names[i], json_object_get(met, names[i]));
    }
    return result;
}

int kinds_list(const struct selection *selection, struct source *source, json_t **rows,
               struct jp_error *error)
{
    json_auto_t *met = json_object();
    return list_kinds(selection, source, met, rows, error);
}

int kinds_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct selection profiles = query->stacks.selection;
    profiles.type = "Profile";
    query->found = true;
    struct kinds *kinds = result;
    json_auto_t *met = json_object();
    int status = list_kinds(&profiles, source, met, &kinds->rows, error);
    for (size_t i = 0; status == 0 && i < json_array_size(kinds->rows); i++) {
        json_t *row = json_array_get(kinds->rows, i);
        const bool is_recorded = json_object_get(met, jp_field_text(row, "name")) != NULL;
        status = json_object_set_new(row, "recorded", json_boolean(is_recorded)) == 0 ? 0 : -ENOMEM;
    }
    return status;
}

void kinds_free(void *result)
{
    json_decref(((struct kinds *)result)->rows);
}
