#pragma once

namespace llvm {
class Module;
}

namespace ndk::codegen {

/// Works round a fault of LLVM 22. For AVX-512, its back end merges a masked store with the
/// truncation of its value. If it then finds that one lane is stored, it writes that lane at its
/// width before truncation, over the elements that follow. A fence keeps the two apart.
///
/// Call this after the optimiser, which makes masked stores of its own. It cannot reach those that
/// the back end makes later, from the store of a `select` whose mask is constant. No kernel is
/// known to give one: the optimiser turns that `select` into a shuffle, and without the optimiser
/// the mask depends on a loop's counter.
void fenceMaskedStores(llvm::Module& module);

/// Works round a fault of LLVM 22. If a 64-bit product of 16-bit vectors is shifted right and
/// narrowed, its back end keeps only bits 16 to 31 of the product. It then loses the sign, and a
/// shift by 32 or more gives any value at all. A fence hides the product.
void fenceShiftedProducts(llvm::Module& module);

}  // namespace ndk::codegen
