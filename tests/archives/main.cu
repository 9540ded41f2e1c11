// Only host code mentions these, and each is in a member of its own.
__global__ void scale(int* value);
template <class T>
__global__ void fill(T* value);
extern __device__ int counter;
extern __constant__ int factor;

int main() {
  int value = 2;
  cudaMemcpyToSymbol(counter, &value, sizeof value);
  cudaMemcpyToSymbol(factor, &value, sizeof value);
  scale<<<1, 1>>>(nullptr);
  fill<int><<<1, 1>>>(nullptr);
}
