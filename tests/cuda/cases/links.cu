// Kernels change and relink a list, whether a helper has relocated it or they must.
#include "support.cuh"

#include <vector>

struct Node {
  long value;
  Node* next;
};

struct __attribute__((packed)) Mark {
  char tag;
  Node* node;
};

struct Chain {
  std::vector<Node> nodes;
  Node* first;
  Mark middle;
};

constexpr unsigned blocks = 200;
constexpr unsigned width = 128;
constexpr long length = long{blocks} * width;

// Every thread reads through pointers that another may have had to relocate.
HPVM_KERNEL void add_next_index(HpvmBuf* buf) {
  Chain& chain = *use_on_device<Chain>(buf);
  Node& node = chain.nodes[hpvm::global_id()];
  node.value += (node.next == nullptr ? chain.middle.node : node.next) - chain.nodes.data();
  done_use_on_device(buf);
}

HPVM_KERNEL void reverse(HpvmBuf* buf) {
  Chain& chain = *use_on_device<Chain>(buf);
  const std::size_t index = hpvm::global_id();
  chain.nodes[index].next = index == 0 ? nullptr : &chain.nodes[index - 1];
  if (index == 0) {
    chain.first = &chain.nodes[hpvm::global_size() - 1];
  }
  done_use_on_device(buf);
}

HPVM_KERNEL void leave(HpvmBuf* buf, Node* outside) { use_on_device<Chain>(buf)->first = outside; }

namespace {

hpvm::Snapshot<Chain> make_snapshot() {
  Chain chain = {std::vector<Node>(length), nullptr, {}};
  for (long i = 0; i < length; ++i) {
    chain.nodes[i] = {1000000, i + 1 < length ? &chain.nodes[i + 1] : nullptr};
  }
  chain.first = chain.nodes.data();
  chain.middle = {'m', &chain.nodes[length / 2]};
  return hpvm_do_snapshot(&chain);
}

void check_both_kernels_ran(const Chain& chain) {
  long expected = length;
  for (const Node* node = chain.first; node != nullptr; node = node->next, --expected) {
    CHECK(node->value == 1000000 + (expected == length ? length / 2 : expected));
  }
  CHECK(expected == 0 && chain.middle.node == &chain.nodes[length / 2]);
}

void with_the_helpers(cudaStream_t stream) {
  const auto on_device = test::ok(hpvm::upload_cuda(stream, make_snapshot()));
  hpvm_dc_header header;
  CHECK_CUDA(cudaMemcpy(&header, on_device.buf(), sizeof header, cudaMemcpyDeviceToHost));
  CHECK(header.base == reinterpret_cast<std::uintptr_t>(on_device.buf()));

  add_next_index<<<blocks, width, 0, stream>>>(on_device.buf());
  reverse<<<blocks, width, 0, stream>>>(on_device.buf());
  const auto result = test::ok(hpvm::download(on_device));
  check_both_kernels_ran(*result.view());

  leave<<<1, 1, 0, stream>>>(on_device.buf(), reinterpret_cast<Node*>(&header));
  CHECK(
      test::fails(hpvm::download(on_device), hpvm::ErrorCode::escaped_pointer, "left the buffer"));
}

// The second copy starts with the first's addresses.
void with_plain_copies() {
  auto snapshot = make_snapshot();
  const test::RawCopy<Chain> first(snapshot);
  add_next_index<<<blocks, width>>>(first.buf());
  first.copy_back(snapshot);
  const test::RawCopy<Chain> second(snapshot);
  CHECK_CUDA(cudaMemset(first.buf(), 0xDD, snapshot.buf->total_size()));
  reverse<<<blocks, width>>>(second.buf());
  second.copy_back(snapshot);
  check_both_kernels_ran(*test::ok(hpvm::open<Chain>(snapshot.buf, snapshot.buf->total_size())));
}

void with_the_wrong_type() {
  const std::vector<long> numbers = {1, 2, 3};
  const auto on_device = test::ok(hpvm::upload_cuda(nullptr, hpvm_do_snapshot(&numbers)));
  reverse<<<2, 32>>>(on_device.buf());
  CHECK_CUDA(cudaDeviceSynchronize());
  CHECK(
      test::fails(hpvm::download(on_device), hpvm::ErrorCode::wrong_type, "a kernel has refused"));
}

}  // namespace

int main() {
  with_the_helpers(nullptr);
  cudaStream_t stream = nullptr;
  CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  with_the_helpers(stream);
  CHECK_CUDA(cudaStreamDestroy(stream));
  with_the_wrong_type();
  with_plain_copies();
}
