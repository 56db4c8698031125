// Looks up the names of frames in jobs, whose results go into the section in a fixed order.
#include "base/limits.h"
#include "base/sorted.h"
#include "machine/jit/jit.h"
#include "profile/matcher.h"
#include "sink/pack/writer.h"
#include "symbolize/returns.h"
#include "symbolize/symbolize.h"

#define FRAMES_PER_JOB 128
// So many of the frames that were put off are looked at again at each tick.
#define MAX_RETRIES_AT_ONCE 4096

// Sorting by place keeps each job within few units of debug information.
struct wanted_frame {
	uint64_t symbolized;
	uint32_t number;
};

struct wanted_frames {
	VEC(struct wanted_frame);
};

struct named_frame {
	uint32_t number;
	struct module *module;
	struct stack_frame frame;
	struct frame_match match;
	bool is_final; // Nothing that a runtime has yet to write can change its name.
	struct symbolized symbolized, callee; // Their frames are among the job's sources.
};

// It has copies of what it needs, since the profile's arrays move while it runs.
struct naming_job {
	struct job job;
	bool is_last; // The recording is over.
	size_t count;
	struct named_frame frames[FRAMES_PER_JOB];
	VEC(struct source_frame) sources; // of its frames, one after another
};

static void run_job(struct job *pending, unsigned thread)
{
	(void)thread;
	struct naming_job *job = container_of(pending, struct naming_job, job);
	for (struct named_frame *named = job->frames; named < job->frames + job->count; named++) {
		if (!vec_reserve(&job->sources, (size_t)2 * LIMIT_INLINE_DEPTH))
			return;
		named->is_final =
			job->is_last || jit_name_is_final(named->module, named->frame.offset);
		// A perf map is looked at all the same, since it has to be found while its process
		// lives.
		if (!named->is_final && named->module->dump)
			continue;
		named->symbolized.frames = job->sources.at + job->sources.count;
		symbolize_frame(named->module, named->frame.offset, named->frame.flags,
				&named->symbolized);
		frame_match_hide(&named->match, &named->symbolized);
		job->sources.count += named->symbolized.frame_count;
		named->callee.frames = job->sources.at + job->sources.count;
		symbolize_callee(named->module, named->frame.offset, named->frame.flags,
				 &named->callee);
		job->sources.count += named->callee.frame_count;
	}
}

static bool submit_job(struct packed_writer *writer, struct pool *pool,
		       const struct wanted_frame *wanted, size_t count)
{
	const struct profile *profile = writer->profile;
	struct naming_job *job =
		vec_reserve(&writer->naming.jobs, 1) ? NEW(struct naming_job) : NULL;
	if (!job)
		return false;
	job->job.run = run_job;
	job->is_last = writer->naming.is_ending;
	for (; job->count < count; job->count++, wanted++) {
		struct stack_frame frame = profile->stacks.frames.at[wanted->number];
		job->frames[job->count] =
			(struct named_frame){ wanted->number, profile_module(profile, frame.module),
					      frame, matcher_find(profile->names.matcher, &frame) };
	}
	writer->naming.jobs.at[writer->naming.jobs.count++] = job;
	pool_submit(pool, &job->job);
	return true;
}

static bool want_frame(const struct packed_writer *writer, struct wanted_frames *wanted,
		       uint32_t number)
{
	const struct stack_frame *frame = &writer->profile->stacks.frames.at[number];
	returns_weigh(profile_module(writer->profile, frame->module), frame->offset, frame->flags);
	uint64_t symbolized = (uint64_t)frame->module << 32 | (uint32_t)(frame->offset >> 8);
	return frame->module == MODULE_ID_MARKER ||
	       vec_push(wanted, (struct wanted_frame){ symbolized, number });
}

// Names are written as soon as they are final, in case the recorder does not get to finish.
static bool want_postponed_frames(struct packed_writer *writer, struct wanted_frames *wanted)
{
	struct packed_naming *naming = &writer->naming;
	size_t left =
		MIN(naming->postponed.count, naming->is_ending ? SIZE_MAX : MAX_RETRIES_AT_ONCE);
	for (; left; left--) {
		naming->next_retry %= naming->postponed.count;
		uint32_t *number = &naming->postponed.at[naming->next_retry];
		const struct stack_frame *frame = &writer->profile->stacks.frames.at[*number];
		if (!naming->is_ending &&
		    !jit_name_is_final(profile_module(writer->profile, frame->module),
				       frame->offset))
			naming->next_retry++;
		else if (want_frame(writer, wanted, *number))
			*number = naming->postponed.at[--naming->postponed.count];
		else
			return false;
	}
	return true;
}

static bool submit_new_frames(struct packed_writer *writer, struct pool *pool)
{
	struct packed_naming *naming = &writer->naming;
	AUTO_VEC struct wanted_frames wanted = { 0 };
	while (naming->frames_listed < writer->section.frames)
		if (!want_frame(writer, &wanted, naming->frames_listed++))
			return false;
	if (!want_postponed_frames(writer, &wanted))
		return false;
	if (!vec_sort_by_key(&wanted))
		return false;
	for (size_t i = 0; i < wanted.count; i += FRAMES_PER_JOB)
		if (!submit_job(writer, pool, wanted.at + i, MIN(wanted.count - i, FRAMES_PER_JOB)))
			return false;
	return true;
}

static void add_results(struct packed_writer *writer, struct naming_job *job)
{
	struct packed_naming *naming = &writer->naming;
	size_t first = 0;
	for (size_t i = 0; job->sources.at && i < job->count; i++) {
		struct named_frame *named = &job->frames[i];
		named->symbolized.frames = job->sources.at + first; // they have moved since
		first += named->symbolized.frame_count;
		named->callee.frames = job->sources.at + first;
		first += named->callee.frame_count;
		// Runtimes list their generated code late, and use its addresses again.
		if (named->is_final || !vec_push(&naming->postponed, named->number))
			packed_add_names(writer, named->number, false, &named->symbolized);
		if (named->callee.symbol.name)
			packed_add_names(writer, named->number, true, &named->callee);
	}
}

// Takes the first `count` jobs off the list, once they have run.
static void retire_jobs(struct packed_writer *writer, struct pool *pool, size_t count,
			bool are_wanted)
{
	struct packed_naming *naming = &writer->naming;
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		struct naming_job *job = naming->jobs.at[i];
		pool_wait(pool, &job->job);
		if (are_wanted)
			add_results(writer, job);
		vec_free(&job->sources);
		free(job);
	}
	naming->jobs.count -= count;
	memmove(naming->jobs.at, naming->jobs.at + count,
		naming->jobs.count * sizeof(struct naming_job *));
}

static struct pool *pool_of(const struct packed_writer *writer)
{
	return writer->naming.helper ? writer->naming.helper : writer->sink.read->pool;
}

bool packed_name_in_background(struct packed_writer *writer)
{
	struct packed_naming *naming = &writer->naming;
	if (!naming->helper && !(naming->helper = pool_new(2)))
		return false;
	size_t done = 0;
	while (done < naming->jobs.count &&
	       pool_is_done(naming->helper, &naming->jobs.at[done]->job))
		done++;
	retire_jobs(writer, naming->helper, done, true);
	return submit_new_frames(writer, naming->helper);
}

bool packed_name_the_rest(struct packed_writer *writer)
{
	retire_jobs(writer, pool_of(writer), writer->naming.jobs.count, true);
	writer->naming.is_ending = true;
	bool is_listed = submit_new_frames(writer, pool_of(writer));
	retire_jobs(writer, pool_of(writer), writer->naming.jobs.count, true);
	return is_listed;
}

void packed_naming_free(struct packed_writer *writer)
{
	if (writer->naming.jobs.count)
		retire_jobs(writer, pool_of(writer), writer->naming.jobs.count, false);
	pool_free(writer->naming.helper);
	vec_free(&writer->naming.postponed);
	vec_free(&writer->naming.jobs);
}
