#include "sink/export/perfetto/packets.h"

#include <errno.h>

#include "encode/protobuf.h"

// Field numbers and values, by message, from protos/perfetto/trace in Perfetto's source.
enum {
	TRACE_PACKET = 1
};
enum {
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,
};
enum {
	FLAG_STATE_CLEARED = 1,
	FLAG_NEEDS_STATE = 2
};
enum {
	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	TRACK_COUNTER = 8,
};
enum {
	PROCESS_PID = 1,
	PROCESS_NAME = 6
};
enum {
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5
};
enum {
	INTERNED_EVENT_NAME = 2
};
enum {
	NAME_ID = 1,
	NAME_TEXT = 2
};
enum {
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK = 11,
	EVENT_REAL_VALUE = 44,
};
enum event_type {
	TYPE_BEGIN = 1,
	TYPE_END = 2,
	TYPE_INSTANT = 3,
	TYPE_COUNTER = 4
};
enum {
	ANNOTATION_STRING = 6,
	ANNOTATION_NAME = 10
};

// Interned names belong to a sequence of packets. We write just one.
#define OUR_SEQUENCE 1

static void send_with_flags(struct perfetto_trace *trace, unsigned flags)
{
	struct text *packet = &trace->packet;
	protobuf_number(packet, PACKET_SEQUENCE, OUR_SEQUENCE);
	protobuf_number(packet, PACKET_FLAGS, flags);
	if (packet->failure)
		trace->out->failure = packet->failure;
	else
		protobuf_bytes(trace->out, TRACE_PACKET, packet->at, packet->size);
	packet->size = 0;
}

void perfetto_send_packet(struct perfetto_trace *trace)
{
	send_with_flags(trace, FLAG_NEEDS_STATE);
}

void perfetto_start(struct perfetto_trace *trace)
{
	send_with_flags(trace, FLAG_STATE_CLEARED);
}

void perfetto_free(struct perfetto_trace *trace)
{
	text_free(&trace->packet);
	strings_free(&trace->names);
}

static size_t open_track(struct perfetto_trace *trace, uint32_t parent, const char *name)
{
	size_t track = protobuf_open(&trace->packet, PACKET_TRACK);
	protobuf_number(&trace->packet, TRACK_UUID, ++trace->track_count);
	if (parent != PERFETTO_NO_TRACK)
		protobuf_number(&trace->packet, TRACK_PARENT, parent);
	if (name)
		protobuf_string(&trace->packet, TRACK_NAME, name);
	return track;
}

static uint32_t close_track(struct perfetto_trace *trace, size_t track)
{
	protobuf_close(&trace->packet, track);
	perfetto_send_packet(trace);
	return trace->track_count;
}

uint32_t perfetto_process_track(struct perfetto_trace *trace, int32_t pid, const char *name)
{
	struct text *packet = &trace->packet;
	size_t track = open_track(trace, PERFETTO_NO_TRACK, NULL);
	size_t process = protobuf_open(packet, TRACK_PROCESS);
	protobuf_number(packet, PROCESS_PID, pid);
	if (name)
		protobuf_string(packet, PROCESS_NAME, name);
	protobuf_close(packet, process);
	return close_track(trace, track);
}

uint32_t perfetto_thread_track(struct perfetto_trace *trace, int32_t pid, int32_t tid,
			       const char *name)
{
	struct text *packet = &trace->packet;
	size_t track = open_track(trace, PERFETTO_NO_TRACK, NULL);
	size_t thread = protobuf_open(packet, TRACK_THREAD);
	protobuf_number(packet, THREAD_PID, pid);
	protobuf_number(packet, THREAD_TID, tid);
	if (name)
		protobuf_string(packet, THREAD_NAME, name);
	protobuf_close(packet, thread);
	return close_track(trace, track);
}

uint32_t perfetto_track(struct perfetto_trace *trace, uint32_t parent, const char *name)
{
	return close_track(trace, open_track(trace, parent, name));
}

uint32_t perfetto_counter_track(struct perfetto_trace *trace, uint32_t parent, const char *name)
{
	size_t track = open_track(trace, parent, name);
	protobuf_bytes(&trace->packet, TRACK_COUNTER, NULL, 0);
	return close_track(trace, track);
}

uint32_t perfetto_name(struct perfetto_trace *trace, const char *name)
{
	struct text *packet = &trace->packet;
	size_t known = trace->names.all.count;
	uint32_t number = strings_add(&trace->names, name);
	if (number == NONE) {
		trace->out->failure = ENOMEM;
		return 1;
	}
	if (number == known) {
		size_t interned = protobuf_open(packet, PACKET_INTERNED);
		size_t entry = protobuf_open(packet, INTERNED_EVENT_NAME);
		protobuf_number(packet, NAME_ID, number + 1);
		protobuf_string(packet, NAME_TEXT, name);
		protobuf_close(packet, entry);
		protobuf_close(packet, interned);
		perfetto_send_packet(trace);
	}
	return number + 1;
}

// For the fields whose tag takes one byte.
static inline uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
{
	*at = PROTOBUF_TAG(field, WIRE_VARINT);
	return put_varint(at + 1, value);
}

// A hardware trace has millions of these. They are so short that each size takes one byte.
static inline void add_slice_edge(struct text *out, enum event_type type, uint32_t track,
				  uint64_t time, uint32_t name)
{
	uint8_t bytes[48] = { PROTOBUF_TAG(TRACE_PACKET, WIRE_SIZED) };
	uint8_t *at = put_number(bytes + 2, PACKET_TIME, time);
	at = put_number(at, PACKET_SEQUENCE, OUR_SEQUENCE);
	if (type == TYPE_BEGIN)
		at = put_number(at, PACKET_FLAGS, FLAG_NEEDS_STATE);
	*at = PROTOBUF_TAG(PACKET_EVENT, WIRE_SIZED);
	uint8_t *event = at + 2;
	at = put_number(put_number(event, EVENT_TYPE, type), EVENT_TRACK, track);
	if (type == TYPE_BEGIN)
		at = put_number(at, EVENT_NAME_ID, name);
	event[-1] = (uint8_t)(at - event);
	bytes[1] = (uint8_t)(at - bytes - 2);
	text_add(out, bytes, at - bytes);
}

void perfetto_begin(struct perfetto_trace *trace, uint32_t track, uint64_t time, uint32_t name)
{
	add_slice_edge(trace->out, TYPE_BEGIN, track, time, name);
}

void perfetto_end(struct perfetto_trace *trace, uint32_t track, uint64_t time)
{
	add_slice_edge(trace->out, TYPE_END, track, time, 0);
}

static size_t open_event(struct text *packet, enum event_type type, uint32_t track, uint64_t time)
{
	protobuf_number(packet, PACKET_TIME, time);
	size_t event = protobuf_open(packet, PACKET_EVENT);
	protobuf_number(packet, EVENT_TYPE, type);
	protobuf_number(packet, EVENT_TRACK, track);
	return event;
}

static void add_named_event(struct perfetto_trace *trace, enum event_type type, uint32_t track,
			    uint64_t time, uint32_t name, const char *message)
{
	struct text *packet = &trace->packet;
	size_t event = open_event(packet, type, track, time);
	protobuf_number(packet, EVENT_NAME_ID, name);
	if (message && *message) {
		size_t annotation = protobuf_open(packet, EVENT_ANNOTATION);
		protobuf_string(packet, ANNOTATION_NAME, "message");
		protobuf_string(packet, ANNOTATION_STRING, message);
		protobuf_close(packet, annotation);
	}
	protobuf_close(packet, event);
	perfetto_send_packet(trace);
}

void perfetto_begin_with(struct perfetto_trace *trace, uint32_t track, uint64_t time, uint32_t name,
			 const char *message)
{
	add_named_event(trace, TYPE_BEGIN, track, time, name, message);
}

void perfetto_instant(struct perfetto_trace *trace, uint32_t track, uint64_t time, uint32_t name,
		      const char *message)
{
	add_named_event(trace, TYPE_INSTANT, track, time, name, message);
}

void perfetto_counter(struct perfetto_trace *trace, uint32_t track, uint64_t time, double value)
{
	size_t event = open_event(&trace->packet, TYPE_COUNTER, track, time);
	protobuf_double(&trace->packet, EVENT_REAL_VALUE, value);
	protobuf_close(&trace->packet, event);
	perfetto_send_packet(trace);
}
