viewer_sources = []
