#include "names.h"

#include <string.h>

#define GENERATION_SIZE 20000
#define MAX_ENTRY_BYTES 320

void process_names_note(struct process_names *names, const char *process_uuid, const char *name)
{
    if (strlen(process_uuid) + strlen(name) > MAX_ENTRY_BYTES)
        return;
    pthread_mutex_lock(&names->lock);
    if (!names->recent || json_object_size(names->recent) >= GENERATION_SIZE) {
        json_decref(names->older);
        names->older = names->recent;
        names->recent = json_object();
    }
    json_object_set_new(names->recent, process_uuid, json_string(name));
    pthread_mutex_unlock(&names->lock);
}

json_t *process_names_find(struct process_names *names, const char *process_uuid)
{
    pthread_mutex_lock(&names->lock);
    json_t *name = json_object_get(names->recent, process_uuid);
    name = json_copy(name ? name : json_object_get(names->older, process_uuid));
    pthread_mutex_unlock(&names->lock);
    return name;
}

void process_names_free(struct process_names *names)
{
    json_decref(names->recent);
    json_decref(names->older);
}
