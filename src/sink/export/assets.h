// The sources in viewer/, as viewer/embed.py joins them at build time.
#pragma once

extern const char page_before_data[], page_after_data[];
extern const char svg_style[], svg_script[];
