#include "compiler/transform/array_stages.h"

#include <fmt/format.h>

#include <algorithm>

namespace ndk::middle {

using namespace ir;

std::pair<Stage, Element> stageOver(Workspace& work, ArrayId array, Role role) {
  Stage stage{.role = role, .subject = work[array].name};
  Element element{array};
  for (const Expr extent : work[array].shape) {
    stage.axes.push_back({work.newIndex(fmt::format("i{}", stage.axes.size())), extent});
    element.indices.push_back(stage.axes.back().index);
  }
  return {std::move(stage), std::move(element)};
}

Stage initialising(Workspace& work, ArrayId id) {
  const Array& array = work[id];
  return array.initial ? filling(work, id, array.initial)
                       : copying(work, id, array.copyOf, Role::Fill);
}

Stage filling(Workspace& work, ArrayId array, Expr value) {
  auto [stage, element] = stageOver(work, array, Role::Fill);
  stage.body = {makeStore(element, convert(value, work[array].type))};
  return stage;
}

Stage copying(Workspace& work, ArrayId to, ArrayId from, Role role) {
  auto [stage, element] = stageOver(work, to, role);
  const Expr value = load(work, stage.body, {from, element.indices});
  stage.body.push_back(makeStore(element, convert(value, work[to].type)));
  return stage;
}

void addPrologue(Program& program, const std::vector<Stage>& stages) {
  const auto borders = std::ranges::count(stagesOf(program.body), Role::BorderFill, &Stage::role);
  program.body.insert(program.body.begin() + borders, stages.begin(), stages.end());
}

Element elementForEachItem(Workspace& work, const std::vector<Dimension>& axes, std::string name,
                           Type type) {
  std::vector<Expr> shape, indices;
  for (const Dimension& axis : axes) {
    shape.push_back(axis.extent);
    indices.push_back(axis.index);
  }
  return {work.addArray(std::move(name), type, Space::Temporary, std::move(shape)), indices};
}

}  // namespace ndk::middle
