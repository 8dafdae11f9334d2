#include "compiler/partition/append_part.h"

namespace ndk::middle {
namespace {

struct Renumbering {
  rt::SizeId sizes = 0;
  int functions = 0;
  const std::function<int(int)>& slotOf;

  void apply(rt::Step& step) const {
    for (rt::SizeId* id :
         {&step.when, step.grid.data(), &step.grid[1], &step.grid[2], &step.work, &step.count}) {
      if (*id != rt::kNoSize) *id += sizes;
    }
    step.function += functions;
    for (rt::Word& word : step.words) {
      if (word.kind == rt::Word::Kind::Size) word.index += sizes;
      if (word.kind == rt::Word::Kind::Temporary) word.index = slotOf(word.index);
    }
    for (rt::Step& inner : step.body) apply(inner);
  }
};

}  // namespace

std::vector<rt::Step> appendPart(rt::Variant& whole, rt::Variant part,
                                 const std::function<int(int)>& slotOf) {
  const Renumbering renumbering{static_cast<rt::SizeId>(whole.sizes.size()),
                                static_cast<int>(whole.functions.size()), slotOf};
  for (rt::SizeNode node : part.sizes) {
    if (node.op >= rt::SizeOp::Add) node.a += renumbering.sizes;
    if (node.op >= rt::SizeOp::Add && node.op != rt::SizeOp::Wrap) node.b += renumbering.sizes;
    if (node.op == rt::SizeOp::Select) node.c += renumbering.sizes;
    whole.sizes.push_back(node);
  }
  whole.functions.insert(whole.functions.end(), part.functions.begin(), part.functions.end());
  whole.sites.resize(std::max(whole.sites.size(), part.sites.size()));
  for (std::size_t k = 0; k < part.sites.size(); ++k) {
    if (whole.sites[k].axes.empty()) whole.sites[k].axes = std::move(part.sites[k].axes);
  }
  whole.canFail |= part.canFail;
  whole.prints |= part.prints;
  for (rt::Step& step : part.steps) renumbering.apply(step);
  return std::move(part.steps);
}

}  // namespace ndk::middle
