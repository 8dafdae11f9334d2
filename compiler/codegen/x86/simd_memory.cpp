#include "compiler/codegen/x86/simd_memory.h"

#include <llvm/Analysis/VectorUtils.h>

#include <cstdlib>

namespace ndk::codegen {
namespace {

/// Moves real numbers: the elements, or one part of complex ones.
class Mover {
 public:
  Mover(Builder& b, const SimdAccess& access)
      : b_(b),
        access_(access),
        lanes_(static_cast<int>(access.lanes)),
        part_(partOf(access.type)),
        parts_(isComplex(access.type) ? 2 : 1),
        stored_(part_ == Type::Bool ? b.getInt8Ty() : b.typeOf(part_)),
        alignment_(sizeOf(part_)),
        stride_(access.progression ? access.progression->stride * parts_ : 0) {}

  Value* load(int part) {
    const auto gather = [&] {
      return b_.CreateMaskedGather(vectorOf(lanes_), addresses(part), alignment_, access_.mask,
                                   zeros(lanes_));
    };
    const bool isRun = isDense() && (std::abs(stride_) <= 1 || !access_.mask || hasMaskedMoves());
    Value* loaded = isRun ? guarded([&] { return loadRun(part); }, gather) : gather();
    return part_ == Type::Bool ? b_.CreateIsNotNull(loaded) : loaded;
  }

  /// Takes `count` elements from each lane's address. The lanes are dealt into `count` vectors, in
  /// blocks of that many, and rounds of perfect shuffles transpose each square.
  std::vector<Value*> loadTransposed(int count) {
    Value* starts = addresses(0);
    if (access_.mask) {
      Value* spare =
          b_.constantData(std::string(static_cast<std::size_t>(count) * sizeOf(part_), 0));
      starts = b_.CreateSelect(access_.mask, starts, b_.splat(spare, lanes_));
    }
    std::vector<Value*> vectors;
    for (int first = 0; first < count; ++first) {
      llvm::SmallVector<Value*> blocks;
      for (int lane = first; lane < lanes_; lane += count) {
        blocks.push_back(b_.CreateAlignedLoad(vectorOf(count),
                                              b_.CreateExtractElement(starts, lane), alignment_));
      }
      vectors.push_back(blocks.size() == 1 ? blocks[0] : llvm::concatenateVectors(b_, blocks));
    }
    for (int round = 1; round < count; round *= 2) {
      std::vector<Value*> next;
      for (int k = 0; k < count; ++k)
        next.push_back(interleave(vectors[k / 2], vectors[(k + count) / 2], count, k % 2));
      vectors = std::move(next);
    }
    for (Value*& vector : vectors)
      vector = part_ == Type::Bool ? b_.CreateIsNotNull(vector) : vector;
    return vectors;
  }

  void prefetch() {
    if (access_.mask || stride_ != parts_) return;
    for (int at = 0; at < runLength(); at += kCacheLine / sizeOf(part_)) {
      // To be read, into every level of the cache, as data.
      b_.CreateIntrinsic(b_.getVoidTy(), llvm::Intrinsic::prefetch,
                         {runAddress(0, at), b_.getInt32(0), b_.getInt32(3), b_.getInt32(1)});
    }
  }

  bool storeInTurn(Values vectors) {
    const int count = static_cast<int>(vectors.size());
    if (stride_ != count || access_.mask || access_.progression->condition) return false;
    Value* run = b_.CreateShuffleVector(llvm::concatenateVectors(b_, vectors),
                                        llvm::createInterleaveMask(lanes_, count));
    b_.CreateAlignedStore(b_.CreateZExt(run, vectorOf(lanes_ * count)), runAddress(0), alignment_);
    return true;
  }

  void store(int part, Value* value) {
    value = b_.CreateZExt(value, vectorOf(lanes_));
    const auto scatter = [&] {
      return b_.CreateMaskedScatter(value, addresses(part), alignment_, access_.mask);
    };
    if (isDense() && stride_ != 0 && (std::abs(stride_) == 1 || hasMaskedMoves())) {
      guarded([&] { return storeRun(part, value); }, scatter);
    } else {
      scatter();
    }
  }

 private:
  using Emit = llvm::function_ref<Value*()>;

  bool isDense() const {
    return access_.progression && std::abs(stride_) <= middle::kWidestShuffledStride;
  }

  bool hasMaskedMoves() const {
    return middle::hasMaskedMoves(b_.processor().vectorBits, sizeOf(part_));
  }

  /// In each block of `count` lanes, alternates the lower or the upper `half` of `x` and `y`.
  Value* interleave(Value* x, Value* y, int count, int half) {
    llvm::SmallVector<int> sources;
    for (int lane = 0; lane < lanes_; ++lane) {
      const int place = lane % count;
      sources.push_back(lane - place + (half * count + place) / 2 + place % 2 * lanes_);
    }
    return b_.CreateShuffleVector(x, y, sources);
  }

  llvm::Type* vectorOf(int count) const { return llvm::FixedVectorType::get(stored_, count); }
  Value* zeros(int count) const { return llvm::Constant::getNullValue(vectorOf(count)); }

  Value* guarded(Emit dense, Emit sparse) {
    Value* condition = access_.progression->condition;
    return condition ? b_.choose(condition, dense, sparse) : dense();
  }

  Value* addressOf(Value* offset, std::int64_t displacement) {
    Value* element = b_.CreateGEP(llvm::ArrayType::get(stored_, parts_), access_.base, offset);
    return b_.CreateGEP(stored_, element, b_.getInt64(displacement));
  }

  Value* addresses(int part) { return addressOf(access_.offsets(), part); }

  /// The address of `position` in the run of memory that starts at the lowest lane's element.
  Value* runAddress(int part, int position = 0) {
    return addressOf(access_.progression->first, part + position - positionOf(0));
  }

  int positionOf(int lane) const {
    return static_cast<int>(stride_ >= 0 ? lane * stride_ : (lane + 1 - lanes_) * stride_);
  }

  int runLength() const { return lanes_ * static_cast<int>(std::abs(stride_)); }

  /// Puts each lane at its position in the run, with zeros between.
  Value* spread(Value* vector) {
    if (stride_ == 1) return vector;
    llvm::SmallVector<int> sources(runLength(), lanes_);
    for (int lane = 0; lane < lanes_; ++lane) sources[positionOf(lane)] = lane;
    return b_.CreateShuffleVector(vector, llvm::Constant::getNullValue(vector->getType()), sources);
  }

  Value* loadRun(int part) {
    if (stride_ == 0)
      return b_.splat(b_.CreateAlignedLoad(stored_, runAddress(part), alignment_), lanes_);
    llvm::SmallVector<int> positions;
    for (int lane = 0; lane < lanes_; ++lane) positions.push_back(positionOf(lane));
    if (access_.mask) {
      Value* run = b_.CreateMaskedLoad(vectorOf(runLength()), runAddress(part), alignment_,
                                       spread(access_.mask), zeros(runLength()));
      return b_.CreateShuffleVector(run, positions);
    }
    // A piece that would pass the last element that is wanted is moved back, to end with it.
    const int latest = runLength() - lanes_ - (static_cast<int>(std::abs(stride_)) - 1);
    llvm::SmallVector<Value*> pieces;
    for (int at = 0; at < runLength(); at += lanes_) {
      Value* address = runAddress(part, std::min(at, latest));
      pieces.push_back(b_.CreateAlignedLoad(vectorOf(lanes_), address, alignment_));
    }
    for (int& position : positions) position += std::max(position / lanes_ * lanes_ - latest, 0);
    Value* run = pieces.size() == 1 ? pieces[0] : llvm::concatenateVectors(b_, pieces);
    return b_.CreateShuffleVector(run, positions);
  }

  /// Only aligned pieces can pass the cache by.
  Value* storeNonTemporally(Value* value, Value* address) {
    Value* excess =
        b_.CreateAnd(b_.CreatePtrToInt(address, b_.getInt64Ty()), kNonTemporalPiece - 1);
    const auto past = [&] {
      llvm::StoreInst* store =
          b_.CreateAlignedStore(value, address, llvm::Align(kNonTemporalPiece));
      store->setMetadata(
          llvm::LLVMContext::MD_nontemporal,
          llvm::MDNode::get(b_.getContext(), llvm::ConstantAsMetadata::get(b_.getInt32(1))));
      return store;
    };
    return b_.choose(b_.CreateIsNull(excess), past,
                     [&] { return b_.CreateAlignedStore(value, address, alignment_); });
  }

  Value* storeRun(int part, Value* value) {
    if (access_.isNonTemporal && !access_.mask && stride_ == 1 && !access_.progression->condition &&
        lanes_ * sizeOf(part_) >= kNonTemporalPiece) {
      return storeNonTemporally(value, runAddress(part));
    }
    const auto whole = [&] {
      return b_.CreateAlignedStore(spread(value), runAddress(part), alignment_);
    };
    const auto masked = [&] {
      Value* mask = spread(access_.mask ? access_.mask : b_.splat(b_.getTrue(), lanes_));
      return b_.CreateMaskedStore(spread(value), runAddress(part), alignment_, mask);
    };
    if (std::abs(stride_) != 1) return masked();
    if (!access_.mask) return whole();
    // Before AVX-512 a masked store is much slower than a plain one, above all on AMD's cores.
    if (b_.processor().vectorBits == 512) return masked();
    return b_.choose(b_.CreateAndReduce(access_.mask), whole, masked);
  }

  Builder& b_;
  const SimdAccess& access_;
  int lanes_;
  Type part_;
  int parts_;
  llvm::Type* stored_;
  llvm::Align alignment_;
  std::int64_t stride_;  ///< From lane to lane, in parts.
};

}  // namespace

Value* emitLoad(Builder& b, const SimdAccess& access) {
  Mover mover(b, access);
  Value* first = mover.load(0);
  return isComplex(access.type) ? b.complex(first, mover.load(1)) : first;
}

std::vector<Value*> emitTransposingLoad(Builder& b, const SimdAccess& access, unsigned count) {
  return Mover(b, access).loadTransposed(static_cast<int>(count));
}

void emitPrefetch(Builder& b, const SimdAccess& access) { Mover(b, access).prefetch(); }

bool emitInterleavingStore(Builder& b, const SimdAccess& access, Values vectors) {
  return !isComplex(access.type) && Mover(b, access).storeInTurn(vectors);
}

void emitStore(Builder& b, const SimdAccess& access, Value* vector) {
  Mover mover(b, access);
  if (isComplex(access.type) && mover.storeInTurn({b.real(vector), b.imag(vector)})) return;
  mover.store(0, isComplex(access.type) ? b.real(vector) : vector);
  if (isComplex(access.type)) mover.store(1, b.imag(vector));
}

}  // namespace ndk::codegen
