// Only device code needs this member, whose host code then needs another.
void launch_private();

__device__ int helper_calls = 0;

__device__ int helper(int value) { return value + helper_calls++; }

void warm_up() { launch_private(); }
