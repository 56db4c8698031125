// Sysprof's own library, as a judge of what we write and a source of what we read.
// usage: sysprof_peer read FILE     prints each frame's type, and each sample in full
//        sysprof_peer write FILE    writes a capture with each kind of frame that it knows
#if __has_include(<sysprof-capture.h>)
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sysprof-capture.h>

#define SECOND INT64_C(1000000000)

static int read_capture(const char *path)
{
	SysprofCaptureReader *reader = sysprof_capture_reader_new(path);
	SysprofCaptureFrameType type;
	while (reader && sysprof_capture_reader_peek_type(reader, &type)) {
		printf("%d", type);
		if (type == SYSPROF_CAPTURE_FRAME_SAMPLE) {
			const SysprofCaptureSample *sample =
				sysprof_capture_reader_read_sample(reader);
			if (!sample)
				return 1;
			printf(" %d %d %" PRId64 " %d", sample->frame.cpu, sample->frame.pid,
			       sample->frame.time, sample->tid);
			for (int i = 0; i < sample->n_addrs; i++)
				printf(" %" PRIu64, sample->addrs[i]);
		} else if (!sysprof_capture_reader_skip(reader)) {
			return 1;
		}
		putchar('\n');
	}
	return !reader;
}

static int write_capture(const char *path)
{
	static const char symbols[] = "ffffffff81000000 T kernel_work\nffffffff81000100 T _etext\n";
	SysprofCaptureWriter *out = sysprof_capture_writer_new(path, 0);
	if (!out)
		return 1;
	SysprofCaptureAddress stack[] = { (uint64_t)-128, 0xffffffff81000010, (uint64_t)-512,
					  sysprof_capture_writer_add_jitmap(out, "inner"),
					  sysprof_capture_writer_add_jitmap(out, "outer") };
	SysprofCaptureCounter counter = { "Power", "Battery", "Charge",
					  .type = SYSPROF_CAPTURE_COUNTER_DOUBLE };
	unsigned id = counter.id = sysprof_capture_writer_request_counter(out, 1);
	sysprof_capture_writer_add_process(out, SECOND, -1, 7, "/usr/bin/gjs main.js");
	sysprof_capture_writer_add_fork(out, 2 * SECOND, -1, 7, 8);
	sysprof_capture_writer_add_sample(out, 3 * SECOND, 1, 8, 8, stack, 5);
	sysprof_capture_writer_add_allocation_copy(out, 4 * SECOND, 1, 7, 7, 0x1000, 48, stack + 3,
						   2);
	sysprof_capture_writer_add_mark(out, 3 * SECOND, -1, 8, SECOND, "GTK", "paint", "frame 1");
	sysprof_capture_writer_add_log(out, 5 * SECOND, -1, 8, 1 << 4, "Sampler", "Lost 9 samples");
	sysprof_capture_writer_define_counters(out, SECOND, -1, -1, &counter, 1);
	sysprof_capture_writer_set_counters(out, 4 * SECOND, -1, -1, &id,
					    &(SysprofCaptureCounterValue){ .vdbl = 87.5 }, 1);
	sysprof_capture_writer_add_file(out, SECOND, -1, -1, "/proc/kallsyms", true,
					(const uint8_t *)symbols, strlen(symbols));
	return !sysprof_capture_writer_flush(out);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	return strcmp(argv[1], "read") == 0 ? read_capture(argv[2]) : write_capture(argv[2]);
}
#endif
