max_bytes_before_external_sort = 67108864, max_bytes_ratio_before_external_sort = 0, max_block_size = 8192
