extern const struct input_format perf_format, packed_format, sysprof_format, pmclog_format,
	folded_format;
