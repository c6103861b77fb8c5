#include "cuda/constants.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/hash.h"
#include "cuda/launcher.h"

namespace tercel::cuda {

Constant ConstantStore::request(const Tensor& tensor, Packing packing) {
  std::weak_ptr<DeviceConstant>& known = known_[content_hash(tensor.bytes()) + packing.name];
  if (Constant existing = known.lock()) return existing;
  const auto constant = std::make_shared<DeviceConstant>();
  known = constant;
  if (!packing.launch) packing.bytes = std::ssize(tensor.bytes());
  pending_.push_back({constant, tensor, std::move(packing)});
  return constant;
}

void ConstantStore::upload(const Gpu& gpu) {
  std::vector<Pending> pending = std::exchange(pending_, {});
  std::erase_if(pending, [](const Pending& each) { return each.constant.expired(); });
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  if (pending.empty()) return;

  Index total = 0;
  Index largest_source = 0;
  for (const Pending& each : pending) {
    total += round_up(each.packing.bytes, device_alignment);
    if (each.packing.launch)
      largest_source = std::max(largest_source, each.tensor.type().byte_size());
  }
  const std::shared_ptr<std::byte> allocation = allocate_device(total);
  const DeviceMemory staging = allocate_device(device_alignment + largest_source);
  auto* const overflow_flag = reinterpret_cast<int*>(staging.get());
  std::byte* const source = staging.get() + device_alignment;
  const Stream stream = create_stream();
  constexpr const char* doing = "receiving weights";
  check(cudaMemsetAsync(overflow_flag, 0, sizeof(int), stream.get()), doing);

  std::byte* next = allocation.get();
  for (const auto& [constant, tensor, packing] : pending) {
    *constant.lock() = {next, allocation};
    check(cudaMemcpyAsync(packing.launch ? source : next, tensor.bytes().data(),
                          tensor.bytes().size(), cudaMemcpyHostToDevice, stream.get()),
          doing);
    if (packing.launch) packing.launch({gpu, stream.get()}, source, next, overflow_flag);
    next += round_up(packing.bytes, device_alignment);
  }

  int overflowed = 0;
  check(cudaMemcpyAsync(&overflowed, overflow_flag, sizeof(int), cudaMemcpyDeviceToHost,
                        stream.get()),
        doing);
  check(cudaStreamSynchronize(stream.get()), doing);
  if (overflowed != 0) fail("a layer has weights too large for FP16; use --precision fp32");
}

}  // namespace tercel::cuda
