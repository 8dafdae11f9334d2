#include "compiler/lower/gpu/vectorise_accesses.h"

#include <algorithm>
#include <bit>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "compiler/analysis/loops.h"
#include "compiler/analysis/splitting.h"
#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// The accesses of one kind to one array whose offsets differ by constants, and which may all be
/// moved to the place of any one of them.
struct Window {
  StmtKind kind = StmtKind::Load;
  ArrayId array = ArrayId::None;
  Expr base;
  /// For loads that are side by side only away from the edge: the index that is remapped there,
  /// less its constant, and the extent of its dim.
  Expr edgeIndex;
  Expr edgeExtent;
  std::map<std::int64_t, std::size_t> members;  ///< The position in the block, by constant.
  /// Of a window of loads: the writes that lie, or may come to lie, after its start.
  std::vector<std::size_t> passedWrites;
};

/// Members of a window that become one access, in the order of their elements.
using Packet = std::vector<std::size_t>;

struct Address {
  SplitIndex offset;
  std::vector<SplitIndex> indices;
};

bool differ(const SplitIndex& a, const SplitIndex& b) {
  return a.base == b.base && a.constant != b.constant;
}

bool areDisjoint(const Address& a, const Address& b) {
  // Indices can differ at one offset, in code for rows that an array of one row does not have.
  if (a.offset.base == b.offset.base) return differ(a.offset, b.offset);
  for (std::size_t dim = 0; dim < a.indices.size(); ++dim) {
    if (differ(a.indices[dim], b.indices[dim])) return true;
  }
  return false;
}

/// The edge loads that one condition shows to be away from the edge.
struct Interior {
  Expr index;
  Expr extent;
  std::int64_t low = 0;
  std::int64_t high = 0;
  std::size_t position = 0;
  Block cells, joined, separate;
};

class AccessJoiner {
 public:
  AccessJoiner(Workspace& work, Block& block, const std::set<ArrayId>& written)
      : work_(work),
        block_(block),
        written_(written),
        addresses_(block.size()),
        remapped_(block.size()),
        before_(block.size()),
        instead_(block.size()) {}

  void run() {
    for (std::size_t at = 0; at < block_.size(); ++at) visit(at);
    closeIf([](const Window&) { return true; });
    for (Interior& interior : interiors_) emitBranch(interior);
    Block out;
    for (std::size_t at = 0; at < block_.size(); ++at) {
      append(out, std::move(before_[at]));
      append(out, instead_[at] ? std::move(*instead_[at]) : Block{std::move(block_[at])});
    }
    block_ = std::move(out);
  }

 private:
  void visit(std::size_t at) {
    const Stmt& stmt = block_[at];
    const bool isPlain = (stmt.kind == StmtKind::Load || stmt.kind == StmtKind::Store) &&
                         stmt.results.size() + stmt.operands.size() == 1;
    const Space space = isPlain ? work_[stmt.array].space : Space::Local;
    if (space == Space::Local || std::ranges::any_of(stmt.indices, &Expr::isMutable))
      return passOver(stmt);
    Address& address = addresses_[at];
    address.offset = work_.algebra.split(work_.offsetOf(stmt.array, stmt.indices));
    if (written_.contains(stmt.array)) {
      for (const Expr index : stmt.indices) address.indices.push_back(work_.algebra.split(index));
      respectOrder(at);
    }
    join(at);
  }

  /// Nothing moves across a statement that may touch the same array, wait, or leave.
  void passOver(const Stmt& stmt) {
    anyStmt(stmt, [&](const Stmt& inner) {
      const bool isEverything = inner.kind == StmtKind::Exit || inner.kind == StmtKind::Loop;
      if (!isEverything && inner.kind != StmtKind::Barrier && !inner.isAccess()) return false;
      closeIf([&](const Window& window) {
        if (isEverything || !written_.contains(window.array)) return isEverything;
        return inner.kind == StmtKind::Barrier || inner.array == window.array;
      });
      return isEverything;
    });
  }

  /// Closes the windows in which joining would swap the access at `at` with one that it may alias.
  void respectOrder(std::size_t at) {
    const Stmt& stmt = block_[at];
    const auto mayAlias = [&](std::size_t other) {
      return !areDisjoint(addresses_[at], addresses_[other]);
    };
    closeIf([&](Window& window) {
      if (window.array != stmt.array) return false;
      if (window.kind == StmtKind::Store) {
        return std::ranges::any_of(window.members,
                                   [&](const auto& m) { return mayAlias(m.second); });
      }
      if (stmt.isWrite()) window.passedWrites.push_back(at);
      return !stmt.isWrite() && window.base == addresses_[at].offset.base &&
             std::ranges::any_of(window.passedWrites, mayAlias);
    });
  }

  /// The dim of a load whose index is a `Remap`, and which is contiguous but for a few channels.
  std::optional<std::size_t> edgeDimOf(const Stmt& stmt) {
    if (written_.contains(stmt.array)) return std::nullopt;
    for (int stride = 1; stride <= kMostEdgeChannels; ++stride) {
      for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim) {
        const bool isDense = work_.layoutOf(stmt.array).strides[dim].is(stride);
        if (isDense && stmt.indices[dim].op() == Op::Remap) return dim;
      }
    }
    return std::nullopt;
  }

  /// The stores so far that may yet move down to join a later one.
  std::vector<std::size_t> sinkingStores(ArrayId array) const {
    std::vector<std::size_t> stores;
    for (const Window& window : open_) {
      if (window.kind != StmtKind::Store || window.array != array) continue;
      for (const auto& [constant, at] : window.members) stores.push_back(at);
    }
    return stores;
  }

  /// Adds the access at `at` to its window. A load that the window has already is not made again.
  void join(std::size_t at) {
    const Stmt& stmt = block_[at];
    Window key{stmt.kind, stmt.array};
    SplitIndex offset = addresses_[at].offset;
    if (const auto dim = edgeDimOf(stmt)) {
      const Expr edge = stmt.indices[*dim], stride = work_.layoutOf(stmt.array).strides[*dim];
      remapped_[at] = work_.algebra.split(edge[0]);
      key.edgeIndex = remapped_[at].base;
      key.edgeExtent = edge[1];
      offset = work_.algebra.split(offset.base + offset.constant + (edge[0] - edge) * stride);
    }
    key.base = offset.base;
    auto window = std::ranges::find_if(open_, [&](const Window& other) {
      return other.kind == key.kind && other.array == key.array && other.base == key.base &&
             other.edgeIndex == key.edgeIndex && other.edgeExtent == key.edgeExtent;
    });
    if (window == open_.end()) {
      if (!stmt.isWrite()) key.passedWrites = sinkingStores(stmt.array);
      window = open_.insert(window, std::move(key));
    }
    const auto [member, isNew] = window->members.emplace(offset.constant, at);
    if (!isNew && !window->edgeIndex)
      instead_[at] = {{makeLet(stmt.results[0], block_[member->second].results[0])}};
  }

  template <class Test>
  void closeIf(const Test& test) {
    for (auto window = open_.begin(); window != open_.end();) {
      if (!test(*window)) {
        ++window;
        continue;
      }
      for (const Packet& packet : packetsOf(*window)) emit(*window, packet);
      window = open_.erase(window);
    }
  }

  /// The aligned runs of a window, each as long as can be.
  std::vector<Packet> packetsOf(const Window& window) {
    std::vector<Packet> packets;
    const int widest = kWidestAccessBytes / sizeOf(work_[window.array].type);
    for (auto member = window.members.begin(); member != window.members.end(); ++member) {
      Packet run;
      for (auto next = member; next != window.members.end() && std::ssize(run) < widest &&
                               next->first == member->first + std::ssize(run);
           ++next) {
        run.push_back(next->second);
      }
      int width = static_cast<int>(std::bit_floor(run.size()));
      while (width > 1 && ((member->first & (width - 1)) != 0 ||
                           !work_.isAligned(window.array, window.base, width))) {
        width /= 2;
      }
      if (width == 1) continue;
      run.resize(static_cast<std::size_t>(width));
      packets.push_back(std::move(run));
      std::advance(member, width - 1);
    }
    return packets;
  }

  void emit(const Window& window, const Packet& packet) {
    if (window.edgeIndex) return emitAtEdge(window, packet);
    Stmt joined = block_[packet[0]];
    joined.results.clear();
    joined.operands.clear();
    // The members may differ in an index that moves no address, and this one's may not be known
    // yet.
    for (std::size_t dim = 0; dim < joined.indices.size(); ++dim) {
      if (work_.layoutOf(joined.array).strides[dim].is(0)) joined.indices[dim] = work_.integer(0);
    }
    const std::size_t place =
        joined.isWrite() ? std::ranges::max(packet) : std::ranges::min(packet);
    // So may indices whose terms cancel in the address.
    if (place < packet[0] &&
        mentionsAny(joined.indices, declaredIn(slice(block_, place, packet[0]))))
      return;
    for (const std::size_t at : packet) {
      Block& rest = instead_[at].emplace();
      const Stmt& stmt = block_[at];
      if (stmt.isWrite()) joined.operands.push_back(define(rest, "element", stmt.operands[0]));
      if (!stmt.isWrite()) joined.results.push_back(stmt.results[0]);
    }
    instead_[place]->push_back(std::move(joined));
  }

  /// The branch goes where the first of its loads was, so all their indices must be known there.
  Interior* interiorFor(const Window& window, const Packet& packet) {
    if (!declared_) declared_ = declaredIn(block_);
    const auto isLate = [&](std::size_t at) { return mentionsAny(block_[at].indices, *declared_); };
    if (std::ranges::any_of(packet, isLate) || contains(block_, StmtKind::Exit)) return nullptr;
    auto found = std::ranges::find_if(interiors_, [&](const Interior& other) {
      return other.index == window.edgeIndex && other.extent == window.edgeExtent;
    });
    const std::int64_t first = remapped_[packet[0]].constant;
    if (found != interiors_.end()) return &*found;
    return &interiors_.emplace_back(
        Interior{window.edgeIndex, window.edgeExtent, first, first, packet[0]});
  }

  void emitAtEdge(const Window& window, const Packet& packet) {
    Interior* interior = interiorFor(window, packet);
    if (interior == nullptr) return;
    Stmt joined = block_[packet[0]];
    Expr& edge = joined.indices[*edgeDimOf(joined)];
    edge = edge[0];
    joined.results.clear();
    Block copies;
    for (const std::size_t at : packet) {
      const Expr result = block_[at].results[0];
      const Expr cell = work_.context.mutableVariable(result.name(), result.type());
      interior->cells.push_back(makeLet(cell, work_.context.integer(0, result.type())));
      joined.results.push_back(work_.context.variable(result.name(), result.type()));
      copies.push_back(makeAssign(cell, joined.results.back()));
      const Expr single = load(work_, interior->separate, elementOf(block_[at]));
      interior->separate.push_back(makeAssign(cell, single));
      instead_[at] = {{makeLet(result, cell)}};
      interior->low = std::min(interior->low, remapped_[at].constant);
      interior->high = std::max(interior->high, remapped_[at].constant);
      interior->position = std::min(interior->position, at);
    }
    interior->joined.push_back(std::move(joined));
    append(interior->joined, std::move(copies));
  }

  void emitBranch(Interior& interior) {
    const Expr isInside =
        le(0, interior.index + interior.low) & lt(interior.index + interior.high, interior.extent);
    Block& out = before_[interior.position];
    append(out, std::move(interior.cells));
    out.push_back(makeIf(isInside, std::move(interior.joined), std::move(interior.separate)));
  }

  Workspace& work_;
  Block& block_;
  const std::set<ArrayId>& written_;
  std::vector<Address> addresses_;
  std::vector<SplitIndex> remapped_;
  std::vector<Block> before_;
  std::vector<std::optional<Block>> instead_;
  std::list<Window> open_;
  std::vector<Interior> interiors_;
  std::optional<ExprSet> declared_;
};

void vectoriseBlock(Workspace& work, Block& block, const std::set<ArrayId>& written) {
  for (Stmt& stmt : block) {
    vectoriseBlock(work, stmt.body, written);
    vectoriseBlock(work, stmt.otherwise, written);
  }
  if (block.size() > 1) AccessJoiner(work, block, written).run();
}

}  // namespace

void vectoriseAccesses(Workspace& work, Stage& stage) {
  if (work.assume.isInformed()) vectoriseBlock(work, stage.body, arraysWritten(stage.body));
}

}  // namespace ndk::middle
