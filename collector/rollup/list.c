#include "rollup/list.h"

#include <errno.h>

static const char *keep_name(struct rollup_list *list, const char *name)
{
    if (!list->names)
        list->names = json_object();
    if (!json_object_get(list->names, name))
        json_object_set_new_nocheck(list->names, name, json_string_nocheck(name));
    return jp_field_text(list->names, name);
}

int rollup_list_add(void *list, const struct rollup *rollup)
{
    struct jp_buffer *items = &((struct rollup_list *)list)->items;
    struct rollup copy = *rollup;
    copy.type = keep_name(list, rollup->type);
    copy.kind = keep_name(list, rollup->kind);
    if (!copy.type || !copy.kind || !copy.fields || !jp_buffer_reserve(items, sizeof(copy)))
        return -ENOMEM;
    json_incref(copy.fields);
    jp_buffer_append(items, &copy, sizeof(copy));
    return 0;
}

int rollup_list_replace(struct rollup_list *list, size_t index, const struct rollup *rollup)
{
    const int result = rollup_list_add(list, rollup);
    if (result != 0)
        return result;
    json_decref(rollup_list_at(list, index)->fields);
    *rollup_list_at(list, index) = *rollup_list_at(list, rollup_list_count(list) - 1);
    list->items.size -= sizeof(*rollup);
    return 0;
}

void rollup_list_free(struct rollup_list *list)
{
    for (size_t i = 0; i < rollup_list_count(list); i++)
        json_decref(rollup_list_at(list, i)->fields);
    jp_buffer_free(&list->items);
    json_decref(list->names);
    list->names = NULL;
}

int rollup_list_fetch(struct rollup_list *list, struct source *source,
                      const struct jp_buffer *requests, const struct selection *selection,
                      int scope, struct jp_error *error)
{
    if (requests->failed || requests->size == 0)
        return requests->failed ? -ENOMEM : 0;
    return source->rollups->list(source, JP_ITEMS(*requests, struct slot_request),
                                 JP_LENGTH(*requests, struct slot_request), selection, scope,
                                 rollup_list_add, list, error);
}
