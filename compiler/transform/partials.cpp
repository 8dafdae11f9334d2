#include "compiler/transform/partials.h"

#include "compiler/transform/array_stages.h"

namespace ndk::middle {
namespace {

using namespace ir;

Stmt starting(const Reducer& reducer, const Element& element, PartialHome home) {
  if (home == PartialHome::Buffer) return makeStore(element, reducer.identity());
  const auto make = home == PartialHome::NewVariable ? makeLet : makeAssign;
  return make(reducer.variable, reducer.identity());
}

}  // namespace

Partials makePartials(Workspace& work, const std::vector<Reducer>& reducers,
                      const std::vector<Dimension>& axes, const std::string& name,
                      PartialHome home) {
  Partials partials;
  for (const Reducer& reducer : reducers) {
    const Element element = elementForEachItem(work, axes, name, reducer.variable.type());
    partials.buffers.push_back(element.array);
    partials.start.push_back(starting(reducer, element, home));
    if (home != PartialHome::Buffer) partials.store.push_back(makeStore(element, reducer.variable));
    const Expr value = load(work, partials.combine, element);
    partials.combine.push_back(reducer.fold(value));
  }
  return partials;
}

Block declareReducers(const std::vector<Reducer>& reducers) {
  Block out;
  for (const Reducer& reducer : reducers)
    out.push_back(makeLet(reducer.variable, reducer.identity()));
  return out;
}

}  // namespace ndk::middle
