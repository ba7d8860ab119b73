-- Each merge rewrites its rows, and each wide part opens 150 files: both are put off.
merge_selector_base = 12, min_rows_for_wide_part = 50000, min_compress_block_size = 262144
