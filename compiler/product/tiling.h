#pragma once

#include "compiler/product/feeds.h"

namespace ndk::middle {

/// What multiplies two tiles.
enum class Engine : std::uint8_t {
  Threads,     ///< Each by itself, with ordinary arithmetic.
  Warps,       ///< A matrix unit, from their registers.
  WarpGroups,  ///< A matrix unit, from shared memory and in the background. Only Hopper has this.
};

/// Where the elements of a tile lie. Shared memory is counted in *words*, of the size of a sum.
struct TileLayout {
  int lines = 0;
  int lineWords = 0;
  int pitch = 0;  ///< From one line to the next, unless it is swizzled.
  bool isSwizzled = false;

  int words() const { return lines * pitch; }
};

/// How a block of a GPU computes a tile of a product's items.
struct Tiling {
  Engine engine = Engine::Threads;
  std::array<int, 2> lengths = {};  ///< Along each side.
  std::array<int, 2> warps = {};
  int depth = 0;    ///< The iterations in a tile of a factor.
  int buffers = 2;  ///< The tiles of each factor that a block has room for.
  int residentBlocks = 1;
  std::vector<Feed> feeds;  ///< For each factor.
  ir::Expr chunks;          ///< So many blocks share the loops.
  bool isMirrored = false;  ///< Only the tiles up to the diagonal are computed.

  int threads() const;
  int perWarp(Side side) const { return lengths.at(side) / warps.at(side); }
  TileLayout layoutOf(const Product& product, std::size_t factor) const;
  /// Of one buffer for each factor.
  int wordsOfFactors(const Product& product) const;
  /// The registers that a thread's sums take.
  int registersOfSums(const Product& product) const;
};

/// So many words lie between the rows of a tile of sums, which spreads them over the banks.
constexpr int kPaddingOfSums = 8;

/// True if the sides and the loops are long enough for tiles.
bool isWorthTiling(Workspace& work, const Product& product);

/// The start of a tiling: `product` is fitted to the matrix units if it can be, and has its feeds.
Tiling chooseEngine(Workspace& work, Product& product, bool mayUseWarpGroups);

/// The least depth that the engine can take.
int shallowestDepth(const Product& product, const Tiling& tiling);

/// True if each thread has the registers for the packets that it computes, and if the loops can be
/// cut at that depth.
bool canFeed(Workspace& work, const Product& product, const Tiling& tiling, int mostRegisters);

/// Nothing if the general planner does as well.
std::optional<Tiling> chooseTiling(Workspace& work, Product& product);

/// True if it pays to compute half of a symmetric product, whose engine makes `rate` terms a cycle.
bool isWorthMirroring(Workspace& work, const Product& product, int rate);

}  // namespace ndk::middle
