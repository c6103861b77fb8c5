#include "formats/darknet/network.h"

#include "base/error.h"
#include "formats/model_builder.h"

namespace tercel::darknet {
namespace {

/// A layer's output. Darknet's files hold no shapes, so they are worked out on the way.
struct Map {
  Value* value = nullptr;
  Index channels = 0;
  Index height = 0;
  Index width = 0;

  Shape shape() const { return {channels, height, width}; }
};

struct HeadSettings {
  std::string anchors;
  float scale_xy = 1;
};

class Network {
 public:
  Network(const Section& net, Weights& weights) : weights_(weights) {
    input_ = {nullptr, net.count("channels", 3), net.count("height", 0), net.count("width", 0)};
    element_count(input_.shape());  // Refuses a shape that is past the limit.
    input_.value = onnx_.add_input("input", input_.shape());
    onnx_.model().producer = "darknet";
    metadata("fit") = net.flag("letter_box") ? "letterbox" : "stretch";
    metadata("resample") = "linear";
    metadata("channels") = "rgb";
    metadata("pad") = "127.5";
    metadata("mean") = "0";
    metadata("std") = "255";
  }

  void add_layer(const Section& layer) {
    name_ = text("{:03}_{}", maps_.size(), layer.type);
    onnx_.begin_layer(name_);
    const Map output = translate(layer, maps_.empty() ? input_ : maps_.back());
    if (element_count(output.shape()) == 0) fail("nothing is left of the picture at this layer");
    maps_.push_back(output);
  }

  Model finish() {
    if (onnx_.model().outputs.empty()) add_output(maps_.back());
    for (const auto& [rows, settings] : heads_) {
      const char* separator = metadata("anchors").empty() ? "" : "/";
      metadata("anchors") += separator + settings.anchors;
      metadata("scale_xy") += text("{}{}", separator, settings.scale_xy);
    }
    return std::move(onnx_.model());
  }

 private:
  Map translate(const Section& layer, const Map& x) {
    const std::string& type = layer.type;
    if (type == "convolutional" || type == "conv") return convolution(layer, x);
    if (type == "connected" || type == "conn") return connected(layer, x);
    if (type == "maxpool" || type == "max") return max_pool(layer, x);
    if (type == "avgpool" || type == "avg") {
      return {onnx_.add_stated("GlobalAveragePool", {x.value}), x.channels, 1, 1};
    }
    if (type == "route") return route(layer);
    if (type == "shortcut") return combine(layer, "Add", x);
    if (type == "scale_channels" || type == "sam") return combine(layer, "Mul", x);
    if (type == "upsample") return upsample(layer, x);
    if (type == "reorg") return reorg(layer, x);
    if (type == "softmax" || type == "soft") return softmax(layer, x);
    if (type == "dropout" || type == "cost") return x;
    if (type == "yolo" || type == "region") return head(layer, x);
    fail(ErrorKind::unsupported,
         "this kind of layer is not supported; export the model to ONNX with its own tools");
  }

  std::string& metadata(const std::string& key) { return onnx_.model().metadata["tercel." + key]; }
  Value* take(const Shape& shape) { return onnx_.constant(weights_.take(shape)); }
  void add_output(const Map& map) { onnx_.add_output(name_, map.value, map.shape()); }

  Value* reshape(Value* x, const Shape& shape) {
    return onnx_.add_stated("Reshape", {x, onnx_.integers(shape)});
  }

  const Map& earlier(Index reference) const {
    const Index index = reference < 0 ? std::ssize(maps_) + reference : reference;
    if (index < 0 || index >= std::ssize(maps_)) fail("{} is not an earlier layer", reference);
    return maps_[index];
  }

  Value* activate(const std::string& name, Value* x) {
    if (name == "linear") return x;
    if (name == "leaky") return onnx_.add_stated("LeakyRelu", {x}, {{"alpha", 0.1F}});
    if (name == "relu") return onnx_.add_stated("Relu", {x});
    if (name == "relu6") return onnx_.add_stated("Clip", {x, onnx_.scalar(0), onnx_.scalar(6)});
    if (name == "logistic") return onnx_.add_stated("Sigmoid", {x});
    if (name == "tanh") return onnx_.add_stated("Tanh", {x});
    if (name == "swish" || name == "silu")
      return onnx_.add_stated("Mul", {x, activate("logistic", x)});
    if (name == "mish")
      return onnx_.add_stated("Mul", {x, activate("tanh", onnx_.add_stated("Softplus", {x}))});
    fail(ErrorKind::unsupported,
         "activation={} is not supported; these are: linear, leaky, relu, relu6, logistic, tanh, "
         "swish, mish",
         name);
  }

  /// Takes the scales, means and variances of a batch norm whose shift is `bias`.
  std::vector<Value*> take_norm(Index channels, Value* bias) {
    return {nullptr, take({channels}), bias, take({channels}), take({channels})};
  }

  /// A convolution, then its batch norm if there is one, else its bias, then its activation.
  Value* finish_layer(const Section& layer, std::vector<Value*> inputs, Value* bias,
                      std::vector<Value*> norm, StatedAttributes attributes = {}) {
    if (norm.empty()) inputs.push_back(bias);
    Value* y = onnx_.add_stated("Conv", std::move(inputs), std::move(attributes));
    if (!norm.empty()) {
      norm[0] = y;
      y = onnx_.add_stated("BatchNormalization", std::move(norm), {{"epsilon", 1e-5F}});
    }
    return activate(layer.word("activation", "logistic"), y);
  }

  Map convolution(const Section& layer, const Map& x) {
    layer.refuse({"antialiasing", "binary", "xnor", "flipped", "coordconv", "sway", "rotate",
                  "stretch", "stretch_sway", "share_index"});
    const Index filters = layer.count("filters", 1);
    const Index size = layer.count("size", 1);
    const Index groups = layer.count("groups", 1);
    const Index dilation = size == 1 ? 1 : layer.count("dilation", 1);
    const Index pad = dilation * (layer.flag("pad") ? size / 2 : layer.count("padding", 0, 0));
    const Shape strides = strides_of(layer);
    if (x.channels % groups != 0 || filters % groups != 0) {
      fail("groups={} does not divide {} channels and {} filters", groups, x.channels, filters);
    }
    Value* bias = take({filters});
    std::vector<Value*> norm;
    if (layer.flag("batch_normalize")) norm = take_norm(filters, bias);
    Value* kernel = take({filters, x.channels / groups, size, size});
    Value* y = finish_layer(layer, {x.value, kernel}, bias, norm,
                            {{"kernel_shape", Shape{size, size}},
                             {"strides", strides},
                             {"dilations", Shape{dilation, dilation}},
                             {"pads", Shape(4, pad)},
                             {"group", groups}});
    return slid({y, filters, x.height, x.width}, 2 * pad, dilation * (size - 1) + 1, strides);
  }

  Map connected(const Section& layer, const Map& x) {
    if (weights_.is_transposed())
      fail(ErrorKind::unsupported, "weights this old are not supported; save them again");
    const Index outputs = layer.count("output", 1);
    const Index inputs = element_count(x.shape());
    Value* bias = take({outputs});
    Value* kernel = take({outputs, inputs, 1, 1});
    std::vector<Value*> norm;
    if (layer.flag("batch_normalize")) norm = take_norm(outputs, bias);
    Value* flat = reshape(x.value, {0, inputs, 1, 1});
    return {finish_layer(layer, {flat, kernel}, bias, norm), outputs, 1, 1};
  }

  Map max_pool(const Section& layer, Map x) {
    layer.refuse({"antialiasing", "maxpool_depth"});
    const Index size = layer.count("size", layer.count("stride", 1));
    const Index total = layer.count("padding", size - 1, 0);
    const Shape pads{total / 2, total / 2, total - total / 2, total - total / 2};
    const Shape strides = strides_of(layer);
    x.value = onnx_.add_stated(
        "MaxPool", {x.value},
        {{"kernel_shape", Shape{size, size}}, {"strides", strides}, {"pads", pads}});
    return slid(x, total, size, strides);
  }

  static Shape strides_of(const Section& layer) {
    const Index stride = layer.count("stride", 1);
    return {layer.count("stride_y", stride), layer.count("stride_x", stride)};
  }

  /// `map` with the size that a sliding window leaves.
  static Map slid(Map map, Index padding, Index window, const Shape& strides) {
    map.height = ceil_div(std::max<Index>(map.height + padding - window + 1, 0), strides[0]);
    map.width = ceil_div(std::max<Index>(map.width + padding - window + 1, 0), strides[1]);
    return map;
  }

  Map route(const Section& layer) {
    const Index groups = layer.count("groups", 1);
    const Index group = layer.count("group_id", 0, 0);
    const std::vector<Index> sources = layer.integers("layers");
    if (sources.empty() || group >= groups) fail("it needs layers=, and a group_id below groups");
    Map joined{nullptr, 0, earlier(sources[0]).height, earlier(sources[0]).width};
    std::vector<Value*> parts;
    for (const Index source : sources) {
      const Map& part = earlier(source);
      if (part.height != joined.height || part.width != joined.width) {
        fail("it joins maps of {}x{} and {}x{}; width and height must usually be multiples of 32",
             joined.height, joined.width, part.height, part.width);
      }
      const Index share = part.channels / groups;
      parts.push_back(groups == 1
                          ? part.value
                          : onnx_.add_stated("Slice", {part.value, onnx_.integers({group * share}),
                                                       onnx_.integers({(group + 1) * share}),
                                                       onnx_.integers({1})}));
      joined.channels += share;
    }
    joined.value =
        parts.size() == 1 ? parts[0] : onnx_.add_stated("Concat", parts, {{"axis", Index{1}}});
    return joined;
  }

  Map combine(const Section& layer, const std::string& op_type, Map x) {
    layer.refuse({"weights_type"});
    const std::vector<Index> sources = layer.integers("from");
    if (sources.empty()) fail("it needs from=");
    for (const Index source : sources) {
      const Map& other = earlier(source);
      if (layer.type != "scale_channels" && other.shape() != x.shape()) {
        fail(ErrorKind::unsupported, "combining maps of {} and {} is not supported",
             to_string(x.shape()), to_string(other.shape()));
      }
      x = {onnx_.add_stated(op_type, {other.value, x.value}), other.channels, other.height,
           other.width};
    }
    x.value = activate(layer.word("activation", "linear"), x.value);
    return x;
  }

  Map upsample(const Section& layer, const Map& x) {
    const Index stride = layer.count("stride", 2);
    const auto factor = static_cast<float>(stride);
    Value* scales = onnx_.constant(Tensor::from<float>({4}, {1, 1, factor, factor}));
    Value* y = onnx_.add_stated("Resize", {x.value, nullptr, scales},
                                {{"mode", "nearest"},
                                 {"coordinate_transformation_mode", "asymmetric"},
                                 {"nearest_mode", "floor"}});
    const float scale = layer.number("scale", 1);
    if (scale != 1) y = onnx_.add_stated("Mul", {y, onnx_.scalar(scale)});
    return {y, x.channels, x.height * stride, x.width * stride};
  }

  /// Not SpaceToDepth: Darknet shuffles as if the input had the output's proportions.
  Map reorg(const Section& layer, const Map& x) {
    layer.refuse({"reverse", "flatten", "extra"});
    const Index s = layer.count("stride", 1);
    if (x.channels % (s * s) != 0 || x.height % s != 0 || x.width % s != 0) {
      fail("stride={} does not divide a map of {}", s, to_string(x.shape()));
    }
    Value* y = reshape(x.value, {0, x.channels / (s * s), x.height, s, x.width, s});
    y = onnx_.add_stated("Transpose", {y}, {{"perm", Shape{0, 3, 5, 1, 2, 4}}});
    Map result{nullptr, x.channels * s * s, x.height / s, x.width / s};
    result.value = reshape(y, {0, result.channels, result.height, result.width});
    return result;
  }

  Map softmax(const Section& layer, const Map& x) {
    layer.refuse({"tree", "spatial"});
    if (layer.count("groups", 1) != 1 || layer.number("temperature", 1) != 1) {
      fail(ErrorKind::unsupported, "groups and temperature other than 1 are not supported");
    }
    const Index classes = element_count(x.shape());
    Value* flat = reshape(x.value, {0, classes, 1, 1});
    // Darknet's classifiers see the middle of a picture whose shorter side just fits.
    metadata("fit") = "center-crop";
    metadata("crop") = "1";
    return {onnx_.add_stated("Softmax", {flat}, {{"axis", Index{1}}}), classes, 1, 1};
  }

  /// Makes `x` an output, and records how to decode it, as docs/detectors.md describes.
  Map head(const Section& layer, const Map& x) {
    const bool is_region = layer.type == "region";
    layer.refuse({"tree", "background"});
    if (is_region && (!layer.flag("softmax") || layer.count("coords", 4) != 4)) {
      fail("only softmax=1 with coords=4 is supported");
    }
    const std::vector<float> all = layer.numbers("anchors");
    std::vector<Index> mask = layer.integers("mask");
    if (mask.empty()) {
      for (Index i = 0; i < layer.count("num", 1); ++i) mask.push_back(i);
    }
    std::vector<float> anchors;
    for (const Index i : mask) {
      if (i < 0 || 2 * i + 1 >= std::ssize(all)) fail("anchors= has no pair number {}", i);
      anchors.insert(anchors.end(), {all[2 * i], all[2 * i + 1]});
    }
    const Index needed = std::ssize(mask) * (5 + layer.count("classes", 20));
    if (needed != x.channels) {
      fail("its classes and anchors need filters={} in the layer before, not {}", needed,
           x.channels);
    }
    const std::string kind = is_region                  ? "yolov2"
                             : layer.flag("new_coords") ? "scaled-yolov4"
                                                        : "yolov3";
    if (!heads_.empty() && metadata("head") != kind)
      fail(ErrorKind::unsupported, "heads of several kinds are not supported");
    metadata("head") = kind;
    metadata("class_count") = text("{}", layer.count("classes", 20));
    heads_.emplace(x.height, HeadSettings{join(anchors, ","), layer.number("scale_x_y", 1)});
    add_output(x);
    return x;
  }

  ModelBuilder onnx_;
  Weights& weights_;
  Map input_;
  std::vector<Map> maps_;
  std::multimap<Index, HeadSettings, std::greater<>> heads_;  ///< The finest grid first.
  std::string name_;                                          ///< Of the layer being added.
};

}  // namespace

Model build_network(const std::vector<Section>& sections, Weights& weights) {
  const auto place = [](const Section& s) { return text("line {} [{}]", s.line, s.type); };
  Network network = in_context(place(sections[0]), [&] { return Network(sections[0], weights); });
  for (const Section& layer : std::span(sections).subspan(1)) {
    in_context(place(layer), [&] { network.add_layer(layer); });
  }
  return network.finish();
}

}  // namespace tercel::darknet
