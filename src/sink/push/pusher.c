#include "sink/push/pusher.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

#define NAP_MILLISECONDS 200
// The mark has the last segment that is done with, and how many parts of the next one are, in which
// format. Its size never changes, so that writing it takes no room on a full disk.
#define MARK_FORMAT "%020" PRIu64 " %020" PRIu64 " %-7s\n"
#define MARK_SIZE 50

struct pusher {
	const struct unspool_segments *folder;
	segment_reader *read;
	struct sender sender;
	int mark;
	uint64_t done; // This is the number of the last segment that was sent or given up on.
	struct push_progress next;
	pthread_t thread;
	bool is_running;
};

// A power cut must not bring back an older mark, or a store would count samples twice.
static int write_mark(const struct pusher *pusher)
{
	char mark[MARK_SIZE + 1];
	snprintf(mark, sizeof mark, MARK_FORMAT, pusher->done, pusher->next.parts,
		 sender_format(&pusher->sender)->name);
	return pwrite(pusher->mark, mark, MARK_SIZE, 0) < 0 || fdatasync(pusher->mark) ? errno : 0;
}

static void note_part(struct push_progress *progress)
{
	write_mark(container_of(progress, struct pusher, next));
}

static void note_done(struct pusher *pusher, uint64_t number)
{
	pusher->done = number;
	pusher->next.parts = 0;
	write_mark(pusher);
}

// A folder that was never pushed has nothing that waits: its segments were not meant to be sent.
static void parse_mark(struct pusher *pusher, char *mark)
{
	uint64_t newest = pusher->folder->finished;
	uint64_t done = *mark ? strtoull(mark, &mark, 10) : newest;
	uint64_t parts = strtoull(mark, &mark, 10);
	pusher->done = MIN(done, newest);
	if (done < newest && strstr(mark, sender_format(&pusher->sender)->name))
		pusher->next.parts = parts;
}

static struct unspool_error *open_mark(struct pusher *pusher)
{
	char mark[MARK_SIZE + 1] = "";
	pusher->mark = openat(pusher->folder->fd, ".pushed",
			      O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
	int failure = pusher->mark < 0 || pread(pusher->mark, mark, MARK_SIZE, 0) < 0 ? errno : 0;
	parse_mark(pusher, mark);
	failure = failure ?: write_mark(pusher);
	return failure ? error_system(failure, "cannot write %s/.pushed", pusher->folder->path)
		       : NULL;
}

// Returns false if time ran out, and the segment still waits.
static bool send_segment(struct pusher *pusher, const char *path)
{
	struct sender *sender = &pusher->sender;
	struct sink *sink;
	struct unspool_error *error =
		parts_sink_new(sender, &pusher->next, &sink) ?: pusher->read(path, sink);
	if (error && !sender->has_run_out)
		notify_warning(&sender->notifier, "%s is not pushed, now or later: %s", path,
			       unspool_error_message(error));
	unspool_error_free(error);
	memory_take_failure();
	return !sender->has_run_out;
}

static void pass_over_deleted(struct pusher *pusher, uint64_t last)
{
	if (last <= pusher->done)
		return;
	notify_warning(&pusher->sender.notifier,
		       "%s: segments %" PRIu64 " to %" PRIu64
		       " were deleted before they were pushed",
		       pusher->folder->path, pusher->done + 1, last);
	note_done(pusher, last);
}

// Returns false if time ran out.
static bool send_up_to(struct pusher *pusher, uint64_t last)
{
	AUTO_VEC struct segment_list segments = { 0 };
	const char *folder = pusher->folder->path;
	if (pusher->done >= last || segments_list(folder, &segments) != 0)
		return true;
	vec_for_each(segment, &segments) {
		if (segment->number <= pusher->done || segment->number > last)
			continue;
		AUTO_FREE char *path = memory_format("%s/%s", folder, segment_name(*segment).text);
		if (!path)
			return true;
		if (access(path, F_OK) != 0)
			continue;
		pass_over_deleted(pusher, segment->number - 1);
		if (time_by(CLOCK_MONOTONIC) > pusher->sender.deadline ||
		    !send_segment(pusher, path))
			return false;
		note_done(pusher, segment->number);
	}
	pass_over_deleted(pusher, last);
	return true;
}

static void *pusher_main(void *argument)
{
	struct pusher *pusher = argument;
	for (;;) {
		bool is_last = pusher->sender.deadline != UINT64_MAX;
		if (!send_up_to(pusher, pusher->folder->finished) || is_last)
			break;
		poll(NULL, 0, NAP_MILLISECONDS);
	}
	if (pusher->done < pusher->folder->finished)
		notify_warning(&pusher->sender.notifier,
			       "%s: segments %" PRIu64 " to %" PRIu64 " wait for the next push",
			       pusher->folder->path, pusher->done + 1, pusher->folder->finished);
	return NULL;
}

struct unspool_error *pusher_start(const struct unspool_segments *folder,
				   const struct unspool_push_opts *options, segment_reader *read,
				   struct pusher **out)
{
	struct pusher *pusher = *out = NEW(struct pusher);
	TRY_ALLOC(pusher);
	*pusher = (struct pusher){ folder, read, .mark = -1, .next.note = note_part };
	TRY(sender_init(&pusher->sender, options));
	TRY(open_mark(pusher));
	sigset_t blocked, previous; // The program's signal handlers belong on its own threads.
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS); // This one comes of a segment that shrinks as it is read.
	pthread_sigmask(SIG_BLOCK, &blocked, &previous);
	int failure = pthread_create(&pusher->thread, NULL, pusher_main, pusher);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pusher->is_running = !failure;
	return failure ? error_system(failure, "cannot start the thread that pushes") : NULL;
}

void pusher_stop(struct pusher *pusher)
{
	if (!pusher)
		return;
	pusher->sender.deadline = time_by(CLOCK_MONOTONIC) + PUSH_PATIENCE;
	if (pusher->is_running)
		pthread_join(pusher->thread, NULL);
	sender_free(&pusher->sender);
	file_close(&pusher->mark);
	free(pusher);
}
