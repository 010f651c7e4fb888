"""What every layer needs: errors, validated settings, files and the machine's limits."""
