"""What every subject needs: text, time, ids, hashes, kernels and shards."""
