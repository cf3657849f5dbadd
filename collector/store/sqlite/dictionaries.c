#include "dictionaries.h"

#include <errno.h>

/* Returns false if the dictionary has gone with its last record since the packer last used it. */
static bool count_record(struct connection *connection, const struct packed_profile *packed)
{
    const bool is_new = packed->parts == 1 && packed->part.size > 0;
    connection_run(connection,
                   is_new ? "INSERT INTO dictionaries (id, records) VALUES (?1, 1)"
                          : "UPDATE dictionaries SET records = records + 1 WHERE id = ?1",
                   "i", packed->dictionary);
    return sqlite3_changes(connection->db) > 0;
}

bool dictionaries_pack(struct connection *connection, struct packer *packer,
                       const struct jp_record *record, int64_t age_millis,
                       struct packed_profile *out)
{
    while (connection->result == 0) {
        struct jp_error error;
        const int result = packer_pack(packer, record, age_millis, out, &error);
        if (result != 0 && result != -ENOTSUP)
            connection_fail(connection, result, error.text);
        if (result != 0)
            return false;
        if (count_record(connection, out))
            break;
        packer_forget(packer, out->dictionary);
    }
    if (connection->result == 0 && out->part.size > 0)
        connection_run(
            connection,
            "INSERT INTO dictionary_parts (dictionary, number, body) VALUES (?1, ?2, ?3)", "iis",
            out->dictionary, (int64_t)out->parts - 1, &out->part);
    return connection->result == 0;
}

struct call_dictionary *dictionaries_load(struct connection *connection, struct unpacker *unpacker,
                                          int64_t id, int64_t parts)
{
    struct call_dictionary *dictionary = unpacker_dictionary(unpacker, id);
    if (!connection_check_memory(connection, dictionary != NULL))
        return NULL;
    if (call_dictionary_parts(dictionary) >= parts)
        return dictionary;
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection,
        "SELECT number, body FROM dictionary_parts WHERE dictionary = ?1 AND number >= ?2"
        " ORDER BY number",
        "ii", id, (int64_t)call_dictionary_parts(dictionary));
    while (connection_step(connection, row) &&
           sqlite3_column_int64(row, 0) == call_dictionary_parts(dictionary))
        connection->result =
            call_dictionary_add(dictionary, connection_blob(row, 1), &connection->error);
    if (call_dictionary_parts(dictionary) < parts)
        connection_fail(connection, -EIO, "a stored record is damaged");
    return connection->result == 0 ? dictionary : NULL;
}
