"""Worker processes for a GPU. Each runs the whole engine on its posts, and the calling process runs their stages."""
