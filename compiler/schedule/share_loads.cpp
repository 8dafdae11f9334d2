#include "compiler/schedule/share_loads.h"

#include <algorithm>
#include <map>

namespace ndk::schedule {
namespace {

using namespace ir;

class LoadSharer {
 public:
  explicit LoadSharer(const Workspace& work) : work_(work) {}

  bool run(Block& block) {
    std::vector<Loaded::iterator> added;
    bool changed = false;
    for (Stmt& stmt : block) {
      changed |= run(stmt.body);
      changed |= run(stmt.otherwise);
      if (!isShareable(stmt)) continue;
      std::vector<std::uint32_t> key{static_cast<std::uint32_t>(stmt.array)};
      for (const Expr index : stmt.indices) key.push_back(index.id());
      const auto [entry, isNew] = loaded_.emplace(std::move(key), stmt.results[0]);
      if (isNew) added.push_back(entry);
      if (!isNew) stmt = makeLet(stmt.results[0], entry->second);
      changed |= !isNew;
    }
    for (const auto entry : added) loaded_.erase(entry);
    return changed;
  }

 private:
  using Loaded = std::map<std::vector<std::uint32_t>, Expr>;

  bool isShareable(const Stmt& stmt) const {
    if (stmt.kind != StmtKind::Load || std::ranges::any_of(stmt.indices, &Expr::isMutable))
      return false;
    const Array& array = work_[stmt.array];
    return array.space == Space::Constant || (array.space == Space::Parameter && !array.isOutput);
  }

  const Workspace& work_;
  Loaded loaded_;
};

}  // namespace

bool shareLoads(Workspace& work, Block& block) { return LoadSharer(work).run(block); }

}  // namespace ndk::schedule
