#include "quantize/samples.h"

#include <algorithm>
#include <cstring>

#include "base/strings.h"
#include "formats/npy.h"
#include "vision/heads/head.h"
#include "vision/picture_files.h"

namespace tercel::quantize {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<std::string>;

/// The batch that the model was exported with, or 1 if that is open.
Index own_batch(const TensorInfo& input) {
  return input.shape.empty() ? 1 : std::max<Index>(input.shape[0], 1);
}

Conventions conventions_of(const Outline& outline) {
  const Head* head = recognise_head(outline);
  return head != nullptr ? conventions_for(*head, outline) : Conventions{};
}

using ReadGroups = std::function<void(Index batch, const std::function<void(PictureGroup&)>&)>;

Samples from_groups(LoadedModel& model, std::size_t count, const char* noun,
                    const ReadGroups& read_groups) {
  const Outline outline = Outline::of(model);
  Settings settings(model.model().metadata);
  const Recipe recipe = in_context(
      model.path(), [&] { return Recipe::of(outline, conventions_of(outline), settings); });
  const auto read = [=, &model](const Samples::Take& take) {
    const Index batch =
        outline.has_batch_axis ? own_batch(model.inputs()[outline.picture_input]) : 1;
    // With the network cut away, a pipeline gives what it would have fed it.
    Pipeline pipeline(model, outline, recipe, batch, [](Graph& graph) {
      graph.clear_outputs();
      for (Value* input : graph.inputs()) graph.add_output(input->name, input);
    });
    read_groups(batch, [&](const PictureGroup& group) {
      for (const std::string& failure : group.failures) model.note("left out " + failure);
      std::vector<Region> regions(group.images.size());
      if (regions.empty()) return;
      std::ranges::transform(group.images, regions.begin(), whole_of);
      regions.resize(batch, regions.back());
      pipeline.run(regions, [&](const PictureResults& results) {
        if (results.index > 0) return;
        Sample sample;
        for (std::size_t i = 0; i < results.output_count(); ++i) {
          const Tensor& fed = results.output(i);
          sample.push_back(
              fed.gathered(Layout::row_major(fed.shape())).cast(model.inputs()[i].dtype));
        }
        take(sample, group.done);
      });
    });
  };
  return {count, text("{} {}{}{}", count, noun, count == 1 ? "" : "s", settings.assumptions()),
          read};
}

Samples from_pictures(LoadedModel& model, const Files& files) {
  Samples samples =
      from_groups(model, files.size(), "picture",
                  [files](Index batch, const auto& take) { read_pictures(files, batch, take); });
  samples.sources = files;
  return samples;
}

/// An array as rows of an input. It may lack the batch axis, and floats may have any width.
Tensor read_rows(const std::string& file, const Declaration& input) {
  Tensor array = read_npy(file);
  if (is_float(array.dtype()) && is_float(input.dtype)) array = array.cast(input.dtype);
  Shape shape = array.shape();
  if (input.shape && input.shape->size() == shape.size() + 1) shape.insert(shape.begin(), 1);
  check_item(input, {array.dtype(), shape});
  if (array.size() == 0) fail("the array is empty");
  return array.reshaped(shape);
}

/// The rows of one batch, which wrap around at the end of `rows`.
Tensor batch_from(const Tensor& rows, Index first, Index batch) {
  if (rows.rank() == 0) return rows;
  TensorType type = rows.type();
  const Index count = std::exchange(type.shape[0], batch);
  Tensor result(type);
  const Index bytes = type.byte_size() / batch;
  for (Index i = 0; i < batch; ++i) {
    std::memcpy(&result.mutable_bytes()[i * bytes], &rows.bytes()[(first + i) % count * bytes],
                bytes);
  }
  return result;
}

/// `files` has a list for each input.
void read_arrays(const LoadedModel& model, const std::vector<Files>& files,
                 const Samples::Take& take) {
  TensorTypes first_types;
  for (std::size_t number = 0; number < files.front().size(); ++number) {
    std::vector<Tensor> arrays;
    Index batches = 1;
    for (std::size_t i = 0; i < files.size(); ++i) {
      in_context(files[i][number], [&] {
        const Tensor& rows =
            arrays.emplace_back(read_rows(files[i][number], model.model().inputs[i]));
        const Index batch = own_batch(model.inputs()[i]);
        const TensorType type = batch_from(rows, 0, batch).type();
        if (number == 0) first_types.push_back(type);
        if (type != first_types[i])
          fail("it holds {}, but the first file {}; give them all one size", to_string(type),
               to_string(first_types[i]));
        if (rows.rank() > 0) batches = std::max(batches, ceil_div(rows.shape()[0], batch));
      });
    }
    for (Index at = 0; at < batches; ++at) {
      Sample sample;
      for (const Tensor& rows : arrays) {
        const Index batch = own_batch(model.inputs()[sample.size()]);
        sample.push_back(batch_from(rows, at * batch, batch));
      }
      take(sample, number + (at + 1 == batches ? 1 : 0));
    }
  }
}

bool is_array_file(const fs::path& path) { return extension_of(path) == ".npy"; }

Samples from_arrays(const LoadedModel& model, const fs::path& source, const Files& all) {
  std::vector<Files> files;
  for (const TensorInfo& input : model.inputs()) {
    Files& own = files.emplace_back(all);
    if (model.inputs().size() == 1) break;
    std::erase_if(own, [&](const fs::path& file) {
      return !file.parent_path().string().ends_with("/" + input.name);
    });
    if (own.empty() || own.size() != files.front().size()) {
      fail(
          "{}: each input needs a folder of its name here, with as many .npy files as the others; "
          "check '{}'",
          source.string(), input.name);
    }
  }
  const std::size_t count = files.front().size();
  return {count, text("{} .npy file{}", all.size(), all.size() == 1 ? "" : "s"),
          [files, &model](const Samples::Take& take) { read_arrays(model, files, take); }, all};
}

}  // namespace

Samples find_samples(LoadedModel& model, const fs::path& source) {
  if (model.inputs().empty())
    fail("{}: it has no inputs, so there is nothing to calibrate", model.path());
  if (has_picture_extension(source)) return from_pictures(model, {source.string()});
  const Files arrays = is_array_file(source) ? Files{source} : files_in(source, is_array_file);
  if (!arrays.empty()) return from_arrays(model, source, arrays);
  const Files pictures = pictures_in(source);
  if (pictures.empty())
    fail("{}: there are no pictures or .npy files in this folder", source.string());
  return from_pictures(model, pictures);
}

Samples from_frames(LoadedModel& model, const std::vector<std::vector<std::uint8_t>>& frames) {
  return from_groups(model, frames.size(), "frame", [&frames](Index batch, const auto& take) {
    for (PictureGroup group; group.done < frames.size(); group.images.clear()) {
      while (std::ssize(group.images) < batch && group.done < frames.size()) {
        group.images.push_back(Image::decode(std::as_bytes(std::span(frames[group.done++]))));
      }
      take(group);
    }
  });
}

}  // namespace tercel::quantize
