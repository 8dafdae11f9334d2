#include "compiler/ir/program.h"

#include <algorithm>
#include <iterator>

namespace ndk::ir {

std::vector<Stage*> stagesOf(Region& region) {
  std::vector<Stage*> stages;
  for (auto& part : region) {
    if (auto* repeat = std::get_if<Repeat>(&part)) {
      std::ranges::copy(stagesOf(repeat->body), std::back_inserter(stages));
    } else {
      stages.push_back(&std::get<Stage>(part));
    }
  }
  return stages;
}

std::vector<Stage*> computingStagesOf(Program& program) {
  std::vector<Stage*> stages = stagesOf(program.body);
  std::erase_if(stages, [](const Stage* stage) { return stage->isPrologueOrEpilogue(); });
  return stages;
}

void expandStages(Region& region, const std::function<std::vector<Stage>(Stage)>& expand) {
  Region out;
  for (auto& part : region) {
    if (auto* repeat = std::get_if<Repeat>(&part)) {
      expandStages(repeat->body, expand);
      out.push_back(std::move(part));
    } else {
      std::ranges::move(expand(std::get<Stage>(std::move(part))), std::back_inserter(out));
    }
  }
  region = std::move(out);
}

void append(std::vector<Stage>& stages, std::vector<Stage> more) {
  std::ranges::move(more, std::back_inserter(stages));
}

}  // namespace ndk::ir
