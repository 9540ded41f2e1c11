// Times a linked list's way to an OpenCL device: as a snapshot, and node by node.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include <hpvm_dclib.hpp>
#include <random>
#include <vector>

#include "timing.hpp"

struct Node {
  long value;
  Node* next;
};

namespace {

constexpr std::size_t length = 100000;
constexpr int rounds = 9;

void require(bool holds, const char* what) { bench::require(holds, "upload", what); }

Node* make_list(bool is_shuffled) {
  std::vector<Node*> nodes(length);
  std::generate(nodes.begin(), nodes.end(), [] { return hpvm_new<Node>(); });
  if (is_shuffled) {
    std::shuffle(nodes.begin(), nodes.end(), std::mt19937(1));
  }
  for (std::size_t i = 0; i < length; ++i) {
    *nodes[i] = {static_cast<long>(i), i + 1 < length ? nodes[i + 1] : nullptr};
  }
  return nodes[0];
}

bool is_whole(const Node* node) {
  long count = 0;
  for (; node != nullptr && node->value == count; node = node->next) {
    ++count;
  }
  return count == length;
}

struct Contest {
  cl_context context;
  cl_command_queue queue;
  Node* first;

  void as_snapshot(bench::Best& best, hpvm::Snapshot<Node>& snapshot) const {
    hpvm::Result<hpvm::DeviceSnapshot<Node>> on_device;
    best.time([&] {
      require(static_cast<bool>(hpvm::snapshot_into(snapshot, first)), "no snapshot");
      on_device = hpvm::upload_opencl(queue, snapshot);
      clFinish(queue);
    });
    require(static_cast<bool>(on_device), on_device.error().message());
    const auto back = *hpvm::download(*on_device);
    require(is_whole(&*back.view()), "the snapshot differs");
  }

  // Only shared virtual memory lets the nodes point to each other. No write is waited for.
  void with_pointers(bench::Best& best) const {
    std::vector<Node> staged(length);
    std::vector<Node*> copies(length + 1);
    best.time([&] {
      for (std::size_t i = 0; i < length; ++i) {
        copies[i] = static_cast<Node*>(clSVMAlloc(context, CL_MEM_READ_WRITE, sizeof(Node), 0));
      }
      std::size_t i = 0;
      for (const Node* node = first; node != nullptr; node = node->next, ++i) {
        staged[i] = {node->value, copies[i + 1]};
        clEnqueueSVMMemcpy(queue, CL_FALSE, copies[i], &staged[i], sizeof(Node), 0, nullptr,
                           nullptr);
      }
      clFinish(queue);
    });
    Node last = {};
    clEnqueueSVMMemcpy(queue, CL_TRUE, &last, copies[length - 1], sizeof last, 0, nullptr, nullptr);
    require(last.value == length - 1, "the last node in shared memory differs");
    std::for_each(copies.begin(), copies.end() - 1, [&](Node* copy) { clSVMFree(context, copy); });
  }

  // These leave the links unusable, so they do less than the others.
  void with_buffers(bench::Best& best, bool writes) const {
    std::vector<cl_mem> buffers;
    buffers.reserve(length);
    best.time([&] {
      for (Node* node = first; node != nullptr; node = node->next) {
        buffers.push_back(clCreateBuffer(context, writes ? CL_MEM_READ_WRITE : CL_MEM_COPY_HOST_PTR,
                                         sizeof *node, writes ? nullptr : node, nullptr));
        if (writes) {
          clEnqueueWriteBuffer(queue, buffers.back(), CL_FALSE, 0, sizeof *node, node, 0, nullptr,
                               nullptr);
        }
      }
      clFinish(queue);
    });
    Node last = {};
    clEnqueueReadBuffer(queue, buffers.back(), CL_TRUE, 0, sizeof last, &last, 0, nullptr, nullptr);
    require(last.value == length - 1, "the last buffer differs");
    std::for_each(buffers.begin(), buffers.end(), clReleaseMemObject);
  }

  void hold() const {
    hpvm::Snapshot<Node> snapshot;
    bench::Best ours;
    bench::Best others[3];
    for (int round = 0; round < rounds; ++round) {
      as_snapshot(ours, snapshot);
      with_buffers(others[0], true);
      with_pointers(others[1]);
      with_buffers(others[2], false);
    }
    std::printf("%-56s %8.2f\n", "snapshot, upload and relocation", ours.milliseconds());
    const char* const ways[] = {"per node: clCreateBuffer and clEnqueueWriteBuffer",
                                "per node: clSVMAlloc and clEnqueueSVMMemcpy",
                                "per node: clCreateBuffer from a host pointer, no command"};
    for (int way = 0; way < 3; ++way) {
      std::printf("%-56s %8.2f %8.1fx\n", ways[way], others[way].milliseconds(),
                  others[way].milliseconds() / ours.milliseconds());
    }
  }
};

}  // namespace

int main() {
  bench::keep_freed_memory();

  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  require(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS &&
              clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS,
          "there is no OpenCL device");
  char name[256] = {};
  clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, nullptr, nullptr);
  std::printf("\nMilliseconds to put %zu linked nodes on %s.\n", length, name);
  for (const bool is_shuffled : {false, true}) {
    std::printf("\nLinked in %s:\n", is_shuffled ? "shuffled order" : "the order of allocation");
    Contest{context, queue, make_list(is_shuffled)}.hold();
  }
}
