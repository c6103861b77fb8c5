#pragma once

namespace tercel::onnx {

/// Subgraphs are kept without types, but ONNX defines SequenceMap by those of its body. So the
/// reader leaves the element types of the body's inputs and then its outputs in this attribute, and
/// the writer puts them back.
inline constexpr const char* body_types = "body_types";

}  // namespace tercel::onnx
