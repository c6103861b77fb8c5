#pragma once

// The numbers of the fields of onnx.proto that tercel reads or writes, a namespace a message.

namespace tercel::onnx {

namespace model {
inline constexpr int ir_version = 1, producer_name = 2, graph = 7, opset_import = 8,
                     metadata_props = 14, functions = 25;
}
namespace opset {
inline constexpr int domain = 1, version = 2;
}
namespace entry {
inline constexpr int key = 1, value = 2;
}
namespace graph {
inline constexpr int node = 1, name = 2, initializer = 5, input = 11, output = 12,
                     sparse_initializer = 15;
}
namespace function {
inline constexpr int name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10,
                     defaults = 11, overload = 13;
}
namespace node {
inline constexpr int input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7,
                     overload = 8;
}
namespace attribute {
/// From `real` to `strings`, the `type` field holds the number of the field in use, less one.
inline constexpr int name = 1, real = 2, integer = 3, string = 4, tensor = 5, graph = 6, reals = 7,
                     integers = 8, strings = 9, type = 20, reference = 21, sparse_tensor = 22;
}  // namespace attribute
namespace tensor {
inline constexpr int dims = 1, data_type = 2, float_data = 4, int32_data = 5, int64_data = 7,
                     name = 8, raw_data = 9, double_data = 10, uint64_data = 11, doc_string = 12,
                     external_data = 13, data_location = 14;
}
namespace sparse_tensor {
inline constexpr int values = 1, indices = 2, dims = 3;
}
namespace value_info {
inline constexpr int name = 1, type = 2;
}
/// TypeProto and the messages inside it.
namespace type {
inline constexpr int tensor_type = 1, elem_type = 1, shape = 2, dim = 1, dim_value = 1,
                     dim_param = 2;
}

}  // namespace tercel::onnx
