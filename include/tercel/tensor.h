#pragma once

#include <cstdint>
#include <vector>

namespace tercel {

/// Element types, numbered as ONNX numbers them.
enum class DType : std::uint8_t {
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

using Shape = std::vector<std::int64_t>;

/// Where bytes live: in ordinary memory, or on the engine's GPU.
enum class Memory : std::uint8_t { host, device };

/// A dense, row-major tensor that someone else owns.
struct TensorView {
  const void* data = nullptr;
  DType dtype = DType::f32;
  Shape shape;
  Memory memory = Memory::host;
};

}  // namespace tercel
