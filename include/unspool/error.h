// How calls fail. A call that can fail returns NULL on success, or an error that the caller frees.
#ifndef UNSPOOL_ERROR_H
#define UNSPOOL_ERROR_H

#ifdef __cplusplus
#define UNSPOOL_API extern "C" __attribute__((visibility("default")))
#else
#define UNSPOOL_API extern __attribute__((visibility("default")))
#endif

struct unspool_error;

/** Later releases may add codes. */
enum unspool_error_code {
	UNSPOOL_ERROR_MEMORY = 1,	/**< An allocation failed. */
	UNSPOOL_ERROR_SYSTEM = 2,	/**< The operating system refused something. */
	UNSPOOL_ERROR_INPUT = 3,	/**< A file is not what it has to be. */
	UNSPOOL_ERROR_USAGE = 4,	/**< An argument or an option is wrong. */
	UNSPOOL_ERROR_UNSUPPORTED = 5,	/**< This build or this machine cannot do it. */
	UNSPOOL_ERROR_NOT_FOUND = 6,	/**< What was asked for is not in the input. */
	UNSPOOL_ERROR_STOPPED = 7,	/**< By a callback, a cancel or a closed output pipe. */
	UNSPOOL_ERROR_INCONCLUSIVE = 8, /**< The recordings lack too much for a verdict. */
};

UNSPOOL_API enum unspool_error_code unspool_error_code(const struct unspool_error *error);

/** The errno value behind the error, such as ENOENT or ECANCELED; 0 if there is none. */
UNSPOOL_API int unspool_error_errno(const struct unspool_error *error);

/** One printable line with no newline, valid until the error is freed. */
UNSPOOL_API const char *unspool_error_message(const struct unspool_error *error);

/** Accepts NULL. */
UNSPOOL_API void unspool_error_free(struct unspool_error *error);

#endif
