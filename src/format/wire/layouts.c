/* A field's place in its table is its number on the wire and in databases: add at the ends only. */
#include "format/wire/layouts.h"

#include "format/wire/message.h"
#include "model/accounting_entry.h"

#define READING_LIMIT 8192
#define PART_LIMIT 32768
#define HOST_LIST_LIMIT (4 << 20)

#define LAYOUT(fields, create)                                                                     \
    {                                                                                              \
        fields, G_N_ELEMENTS(fields), create                                                       \
    }

static const struct wire_field identity_fields[] = {
    { WIRE_FIELD(job_identity, id, TEXT) },
    { WIRE_FIELD(job_identity, array_id, TEXT) },
    { WIRE_FIELD(job_identity, user, TEXT) },
    { WIRE_FIELD(job_identity, account, TEXT) },
    { WIRE_FIELD(job_identity, queue, TEXT) },
    { WIRE_FIELD(job_identity, name, TEXT) },
    { WIRE_FIELD(job_identity, cluster, TEXT) },
    { WIRE_FIELD(job_identity, array_index, NUMBER) },
    { WIRE_FIELD(job_identity, uid, NUMBER) },
    { WIRE_FIELD(job_identity, restarts, NUMBER) },
    { WIRE_FIELD(job_identity, nodes, NUMBER) },
    { WIRE_FIELD(job_identity, time_limit, NUMBER) },
    { WIRE_FIELD(job_identity, tasks, NUMBER) },
    { WIRE_FIELD(job_identity, cpus_per_task, NUMBER) },
    { WIRE_FIELD(job_identity, memory_per_cpu, NUMBER) },
    { WIRE_FIELD(job_identity, alias, TEXT) },
    { WIRE_FIELD(job_identity, array_size, NUMBER) },
    { WIRE_FIELD(job_identity, cpus_per_gpu, NUMBER) },
    { WIRE_FIELD(job_identity, threads_per_core, NUMBER) },
    { WIRE_FIELD(job_identity, threads_per_cpu, NUMBER) },
    { WIRE_FIELD(job_identity, het_job_id, TEXT) },
    { WIRE_FIELD(job_identity, het_job_offset, NUMBER) },
};
static const struct wire_layout identity_layout = LAYOUT(identity_fields, NULL);

static const struct wire_field reading_fields[] = {
    { WIRE_FIELD(reading, series, UNSIGNED) },
    { WIRE_FIELD(reading, value, NUMBER) },
    { WIRE_FIELD(reading, device, CHARS) },
};
static const struct wire_layout reading_layout = LAYOUT(reading_fields, NULL);

static const struct wire_field part_gpu_wire[] = {
    { WIRE_FIELD(part_gpu, uuid, CHARS) },     { WIRE_FIELD(part_gpu, label, CHARS) },
    { WIRE_FIELD(part_gpu, model, CHARS) },    { WIRE_FIELD(part_gpu, profile, CHARS) },
    { WIRE_FIELD(part_gpu, kind, UNSIGNED) },  { WIRE_FIELD(part_gpu, held, UNSIGNED) },
    { WIRE_FIELD(part_gpu, values, NUMBERS) },
};
static const struct wire_layout part_gpu_layout = LAYOUT(part_gpu_wire, NULL);

static const struct wire_field part_rail_wire[] = {
    { WIRE_FIELD(part_rail, name, CHARS) },
    { WIRE_FIELD(part_rail, kind, CHARS) },
    { WIRE_FIELD(part_rail, values, NUMBERS) },
};
static const struct wire_layout part_rail_layout = LAYOUT(part_rail_wire, NULL);

static const struct wire_field part_wire[] = {
    { WIRE_FIELD(part, key, UNSIGNED) },
    { WIRE_FIELD(part, watch, UNSIGNED) },
    { WIRE_FIELD(part, flags, UNSIGNED) },
    { WIRE_FIELD(part, manager, TEXT) },
    { WIRE_FIELD(part, is, STRUCT), &identity_layout },
    { WIRE_FIELD(part, values, NUMBERS) },
    { WIRE_FIELD(part, gpus, ARRAY), &part_gpu_layout, MESSAGE_DEVICE_LIMIT },
    { WIRE_FIELD(part, rails, ARRAY), &part_rail_layout, MESSAGE_DEVICE_LIMIT },
    { WIRE_FIELD(part, readings, ARRAY), &reading_layout, READING_LIMIT },
    { WIRE_FIELD(part, start, NUMBER) },
    { WIRE_FIELD(part, end, NUMBER) },
    { WIRE_FIELD(part, first_seen, NUMBER) },
    { WIRE_FIELD(part, parent, UNSIGNED) },
    { WIRE_FIELD(part, curve, BYTES) },
};

static void *create_part(void)
{
    return part_new();
}

const struct wire_layout part_layout = LAYOUT(part_wire, create_part);

static const struct wire_field resource_fields[] = {
    { WIRE_FIELD(message_resource, name, CHARS) },
    { WIRE_FIELD(message_resource, values, NUMBERS) },
};
static const struct wire_layout resource_layout = LAYOUT(resource_fields, NULL);

static const struct wire_field gpu_fields[] = {
    { WIRE_FIELD(message_gpu, uuid, CHARS) },     { WIRE_FIELD(message_gpu, label, CHARS) },
    { WIRE_FIELD(message_gpu, model, CHARS) },    { WIRE_FIELD(message_gpu, profile, CHARS) },
    { WIRE_FIELD(message_gpu, values, NUMBERS) },
};
static const struct wire_layout gpu_layout = LAYOUT(gpu_fields, NULL);

static const struct wire_field rail_fields[] = {
    { WIRE_FIELD(message_rail, name, CHARS) },
    { WIRE_FIELD(message_rail, kind, CHARS) },
    { WIRE_FIELD(message_rail, values, NUMBERS) },
};
static const struct wire_layout rail_layout = LAYOUT(rail_fields, NULL);

static const struct wire_field origin_fields[] = {
    { WIRE_FIELD(message_origin, cgroup, UNSIGNED) },
    { WIRE_FIELD(message_origin, key, UNSIGNED) },
    { WIRE_FIELD(message_origin, values, NUMBERS) },
    { WIRE_FIELD(message_origin, earliest, NUMBER) },
};
static const struct wire_layout origin_layout = LAYOUT(origin_fields, NULL);

static const struct wire_field message_fields[] = {
    { WIRE_FIELD(message, epoch, UNSIGNED) },
    { WIRE_FIELD(message, sequence, UNSIGNED) },
    { WIRE_FIELD(message, boot, UNSIGNED) },
    { WIRE_FIELD(message, node, TEXT) },
    { WIRE_FIELD(message, values, NUMBERS) },
    { WIRE_FIELD(message, parts, POINTERS), &part_layout, PART_LIMIT },
    { WIRE_FIELD(message, version, TEXT) },
    { WIRE_FIELD(message, resources, ARRAY), &resource_layout, MESSAGE_DEVICE_LIMIT },
    { WIRE_FIELD(message, gpus, ARRAY), &gpu_layout, MESSAGE_DEVICE_LIMIT },
    { WIRE_FIELD(message, rails, ARRAY), &rail_layout, MESSAGE_DEVICE_LIMIT },
    { WIRE_FIELD(message, readings, ARRAY), &reading_layout, READING_LIMIT },
    { WIRE_FIELD(message, origins, ARRAY), &origin_layout, MESSAGE_ORIGIN_LIMIT },
};
const struct wire_layout message_layout = LAYOUT(message_fields, NULL);

static const struct wire_field run_size_fields[] = {
    { WIRE_FIELD(run_size, from, NUMBER) },
    { WIRE_FIELD(run_size, values, NUMBERS) },
};
const struct wire_layout run_size_layout = LAYOUT(run_size_fields, NULL);

static const struct wire_field verdict_fields[] = {
    { WIRE_FIELD(verdict, manager, TEXT) },
    { WIRE_FIELD(verdict, is, STRUCT), &identity_layout },
    { WIRE_FIELD(verdict, state, TEXT) },
    { WIRE_FIELD(verdict, hosts, TEXT), .limit = HOST_LIST_LIMIT },
    { WIRE_FIELD(verdict, gpu_model, TEXT) },
    { WIRE_FIELD(verdict, values, NUMBERS) },
    { WIRE_FIELD(verdict, sizes, ARRAY), &run_size_layout, RESIZE_LIMIT },
};
const struct wire_layout verdict_layout = LAYOUT(verdict_fields, NULL);
