#include "cpu/layers/weights.h"

#include "base/hash.h"
#include "base/text.h"
#include "runtime/kernel_cache.h"

namespace tercel::cpu {
namespace {

/// Raise this whenever any format of packed weights changes.
constexpr int packing_version = 2;

}  // namespace

Packed::Packed(const Target& target, const ConvProblem& problem, std::string_view format,
               Index size, const std::function<void(float*)>& pack) {
  const std::string key = text("cpu {} {} {} {}/{} {}", packing_version, target.micro.name, format,
                               to_string(problem.weights.type()), problem.groups,
                               content_hash(problem.weights.bytes()));
  bytes_ = target.cache.obtain(key, size * Index{sizeof(float)}, [&](std::span<std::byte> bytes) {
    pack(reinterpret_cast<float*>(bytes.data()));
  });
}

void transpose_filters(const Microkernels& micro, const ConvProblem& problem, Range filters,
                       Rows<float> to) {
  const Tensor& all = problem.weights;
  const Index depth = all.size() / problem.out_channels;
  Tensor some({all.dtype(), {filters.size(), depth}},
              all.bytes().data() + filters.begin * depth * size_of(all.dtype()), nullptr);
  if (some.dtype() != DType::f32) some = some.cast(DType::f32);
  micro.copy({reinterpret_cast<const float*>(some.bytes().data()), 1, depth}, to,
             {depth, filters.size()});
}

std::vector<float> padded_bias(const Microkernels& micro, const ConvProblem& problem) {
  std::vector<float> bias = problem.bias.to_vector<float>();
  bias.resize(bias.size() + micro.panel_width);
  return bias;
}

}  // namespace tercel::cpu
