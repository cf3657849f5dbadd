/*
 * Protobuf messages that follow each other read as one, with their lists joined. So each entry
 * leaves in a Profile of its own, and no copy of the whole profile is ever built as messages.
 */
#include "jvmpulse/formats/pprof_writer.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/intern.h"
#include "pprof.pb-c.h"

#include <errno.h>
#include <string.h>

#define MAPPING_ID 1

struct place {
    uint64_t function_id;
    int64_t line;
};

struct jp_pprof_writer {
    ProtobufCBuffer sink;
    struct jp_buffer bytes;
    size_t type_count;
    struct jp_intern texts;
    struct jp_intern functions; /* Keyed by the index of the name. */
    struct jp_intern places;
};

static void append_bytes(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    jp_buffer_append(&((struct jp_pprof_writer *)sink)->bytes, bytes, size);
}

static void put(struct jp_pprof_writer *writer, const JpPprof__Profile *part)
{
    jp_pprof__profile__pack_to_buffer(part, &writer->sink);
}

static int64_t sized_text_index(struct jp_pprof_writer *writer, const char *text, size_t size)
{
    const uint32_t known = writer->texts.count;
    const uint32_t index = jp_intern(&writer->texts, text, size);
    if (writer->texts.count > known) {
        JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
        part.n_texts = 1;
        part.texts = (char *[]){jp_intern_entry(&writer->texts, index)};
        put(writer, &part);
    }
    return index;
}

static int64_t text_index(struct jp_pprof_writer *writer, const char *text)
{
    return sized_text_index(writer, text, strlen(text));
}

/* Without a system name, pprof takes the name as it is and does not try to demangle it. */
static uint64_t function_id(struct jp_pprof_writer *writer, const char *name, size_t size)
{
    JpPprof__Function function = JP_PPROF__FUNCTION__INIT;
    const uint32_t known = writer->functions.count;
    function.name_text = sized_text_index(writer, name, size);
    function.id = 1 + jp_intern(&writer->functions, &function.name_text, sizeof(int64_t));
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_functions = writer->functions.count - known;
    part.functions = (JpPprof__Function *[]){&function};
    put(writer, &part);
    return function.id;
}

uint64_t jp_pprof_location(struct jp_pprof_writer *writer, const char *name, size_t size,
                           int64_t line)
{
    const struct place place = {function_id(writer, name, size), line};
    const uint32_t known = writer->places.count;
    JpPprof__Line position = JP_PPROF__LINE__INIT;
    position.function_id = place.function_id;
    position.number = line;
    JpPprof__Location location = JP_PPROF__LOCATION__INIT;
    location.id = 1 + jp_intern(&writer->places, &place, sizeof(place));
    location.mapping_id = MAPPING_ID;
    location.n_lines = 1;
    location.lines = (JpPprof__Line *[]){&position};
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_locations = writer->places.count - known;
    part.locations = (JpPprof__Location *[]){&location};
    put(writer, &part);
    return location.id;
}

void jp_pprof_add(struct jp_pprof_writer *writer, const struct jp_pprof_sample *sample)
{
    JpPprof__Label labels[JP_PPROF_MAX_LABELS];
    JpPprof__Label *label_list[JP_PPROF_MAX_LABELS];
    for (size_t i = 0; i < sample->label_count; i++) {
        labels[i] = (JpPprof__Label)JP_PPROF__LABEL__INIT;
        labels[i].key_text = text_index(writer, sample->labels[i].key);
        labels[i].value_text = text_index(writer, sample->labels[i].value);
        label_list[i] = &labels[i];
    }
    JpPprof__Sample message = JP_PPROF__SAMPLE__INIT;
    message.n_location_ids = sample->depth;
    message.location_ids = sample->locations;
    message.n_values = writer->type_count;
    message.values = (int64_t *)sample->values;
    message.n_labels = sample->label_count;
    message.labels = label_list;
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_samples = 1;
    part.samples = (JpPprof__Sample *[]){&message};
    put(writer, &part);
}

static JpPprof__Measure make_measure(struct jp_pprof_writer *writer,
                                     const struct jp_pprof_measure *names)
{
    JpPprof__Measure measure = JP_PPROF__MEASURE__INIT;
    measure.type_text = text_index(writer, names->type);
    measure.unit_text = text_index(writer, names->unit);
    return measure;
}

static void put_sample_type(struct jp_pprof_writer *writer, const struct jp_pprof_measure *names)
{
    JpPprof__Measure sample_type = make_measure(writer, names);
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_sample_types = 1;
    part.sample_types = (JpPprof__Measure *[]){&sample_type};
    put(writer, &part);
    writer->type_count++;
}

static int64_t to_nanos(int64_t millis)
{
    return JP_MIN(JP_MAX(millis, 0), INT64_MAX / JP_NANOS_PER_MILLI) * JP_NANOS_PER_MILLI;
}

struct jp_pprof_writer *jp_pprof_begin(const struct jp_pprof_types *types, int64_t start_millis,
                                       int64_t end_millis)
{
    struct jp_pprof_writer *writer = malloc(sizeof(*writer));
    if (!writer)
        return NULL;
    *writer = (struct jp_pprof_writer){
        .sink.append = append_bytes,
        .functions = {.key_size = sizeof(int64_t), .entry_size = sizeof(int64_t)},
        .places = {.key_size = sizeof(struct place), .entry_size = sizeof(struct place)},
    };
    text_index(writer, "");
    for (size_t i = 0; i < JP_PPROF_MAX_TYPES && types->samples[i].type; i++)
        put_sample_type(writer, &types->samples[i]);
    JpPprof__Measure period_type = make_measure(writer, &types->period);
    /* A mapping that has its functions keeps pprof from looking for a binary. */
    JpPprof__Mapping mapping = JP_PPROF__MAPPING__INIT;
    mapping.id = MAPPING_ID;
    mapping.file_text = text_index(writer, "java");
    mapping.has_functions = true;
    JpPprof__Profile part = JP_PPROF__PROFILE__INIT;
    part.n_mappings = 1;
    part.mappings = (JpPprof__Mapping *[]){&mapping};
    part.start_epoch_nanos = to_nanos(start_millis);
    part.duration_nanos = JP_MAX(to_nanos(end_millis) - part.start_epoch_nanos, 0);
    part.period_type = &period_type;
    part.period = 1; /* Values are weights already, so no reader must scale them. */
    put(writer, &part);
    return writer;
}

size_t jp_pprof_size(const struct jp_pprof_writer *writer)
{
    return writer->bytes.size;
}

int jp_pprof_finish(struct jp_pprof_writer *writer, struct jp_buffer *out)
{
    const bool failed = writer->bytes.failed || writer->texts.failed || writer->functions.failed ||
                        writer->places.failed;
    const int result = failed ? -ENOMEM : jp_gzip(writer->bytes.data, writer->bytes.size, out);
    jp_buffer_free(&writer->bytes);
    jp_intern_free(&writer->texts);
    jp_intern_free(&writer->functions);
    jp_intern_free(&writer->places);
    free(writer);
    return result;
}
