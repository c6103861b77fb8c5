#include "video/analysis/box_rules.h"

#include <algorithm>
#include <utility>

#include "vision/results.h"

namespace tercel::video {
namespace {

/// A row of a Result, as far as the rules look at it.
struct Row {
  std::size_t number;
  float score;
  Box box;
};

using Rows = std::vector<Row>;

Rows suppressed(const Rows& candidates, float iou) {
  Rows kept;
  for (const Row& candidate : candidates) {
    const auto covers = [&](const Row& it) { return overlap(it.box, candidate.box) > iou; };
    if (std::ranges::none_of(kept, covers)) kept.push_back(candidate);
  }
  return kept;
}

/// The members of each cluster, as positions among `candidates`.
std::vector<std::vector<int>> find_clusters(const Rows& candidates, const ClassRule& rule) {
  const int count = static_cast<int>(candidates.size());
  const auto neighbours_if_core = [&](int i) {
    std::vector<int> near;
    for (int j = 0; j < count; ++j) {
      if (i == j || 1 - overlap(candidates[i].box, candidates[j].box) <= rule.reach)
        near.push_back(j);
    }
    return std::ssize(near) >= rule.least_members ? near : std::vector<int>();
  };
  std::vector<std::vector<int>> clusters;
  std::vector<char> is_taken(count);
  for (int seed = 0; seed < count; ++seed) {
    if (is_taken[seed] != 0 || neighbours_if_core(seed).empty()) continue;
    std::vector<int>& members = clusters.emplace_back(1, seed);
    is_taken[seed] = 1;
    for (std::size_t next = 0; next < members.size(); ++next) {
      for (const int near : neighbours_if_core(members[next])) {
        if (std::exchange(is_taken[near], 1) == 0) members.push_back(near);
      }
    }
  }
  return clusters;
}

/// A cluster is its best member, with the mean of all their boxes, weighted by score. If they are
/// to be suppressed next, its members stay as they are.
Rows clustered(const Rows& candidates, const ClassRule& rule, bool keeps_members) {
  Rows kept;
  for (const std::vector<int>& members : find_clusters(candidates, rule)) {
    float total = 0;
    for (const int i : members) total += candidates[i].score;
    if (total < rule.least_total) continue;
    Box mean;
    for (const int i : members) {
      const auto& [number, score, box] = candidates[i];
      for (float Box::* side : {&Box::x1, &Box::y1, &Box::x2, &Box::y2}) {
        mean.*side += box.*side * score / total;
      }
      if (keeps_members) kept.push_back(candidates[i]);
    }
    if (!keeps_members) kept.emplace_back(candidates[std::ranges::min(members)]).box = mean;
  }
  std::ranges::stable_sort(kept, std::greater(), &Row::score);
  return kept;
}

}  // namespace

bool SizeRange::holds(const Box& box) const {
  const auto is_within = [](float size, float least, float most) {
    return size >= least && (most == 0 || size <= most);
  };
  return is_within(box.x2 - box.x1, least_width, most_width) &&
         is_within(box.y2 - box.y1, least_height, most_height);
}

const ClassRule& BoxRules::of(int class_id) const {
  const auto found = by_class.find(class_id);
  return found != by_class.end() ? found->second : usual;
}

bool BoxRules::wants(int class_id) const {
  return (!class_count || class_id < *class_count) && !dropped_classes.contains(class_id);
}

float BoxRules::least_threshold() const {
  float least = usual.threshold;
  for (const auto& [class_id, rule] : by_class) least = std::min(least, rule.threshold);
  return least;
}

std::optional<float> BoxRules::common_iou() const {
  const auto differs = [&](const auto& entry) { return entry.second.iou != usual.iou; };
  if (clusters || !suppresses || std::ranges::any_of(by_class, differs)) return std::nullopt;
  return usual.iou;
}

Result BoxRules::apply(Result candidates) const {
  std::map<int, Rows> classes;
  for (std::size_t row = 0; row < candidates.boxes.size(); ++row) {
    const int class_id = candidates.classes[row];
    if (wants(class_id) && candidates.scores[row] >= of(class_id).threshold)
      classes[class_id].push_back({row, candidates.scores[row], candidates.boxes[row]});
  }
  Rows kept;
  for (auto& [class_id, found] : classes) {
    const ClassRule& rule = of(class_id);
    if (clusters && rule.least_members > 0) found = clustered(found, rule, suppresses);
    if (suppresses && !common_iou()) found = suppressed(found, rule.iou);
    if (rule.most >= 0 && std::ssize(found) > rule.most) found.resize(rule.most);
    const float bottom = static_cast<float>(candidates.height) - rule.bottom_band;
    for (Row& it : found) {
      if (it.score <= rule.final_threshold || !rule.size.holds(it.box)) continue;
      if ((rule.top_band > 0 && it.box.y1 < rule.top_band) ||
          (rule.bottom_band > 0 && it.box.y2 > bottom)) {
        it.box.y1 = std::max(it.box.y1, rule.top_band);
        it.box.y2 = std::min(it.box.y2, bottom);
        if (!crops_to_bands || it.box.y2 <= it.box.y1) continue;
      }
      kept.push_back(it);
    }
  }
  std::ranges::stable_sort(kept, std::greater(), &Row::score);
  std::vector<std::size_t> numbers;
  for (const Row& it : kept) candidates.boxes[numbers.emplace_back(it.number)] = it.box;
  return rows_of(std::move(candidates), numbers);
}

}  // namespace tercel::video
