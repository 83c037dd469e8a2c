// Measures LLVM's results. LLVM keeps no account of its memory, so this adds up the blocks that a
// result is known to own: its own object, and for the large kinds their nodes and tables.
#include "shim.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BlockFrequencyInfoImpl.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/CallGraph.h"
#include "llvm/Analysis/MemorySSA.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include <malloc.h>

namespace passdag {
namespace {

size_t blockBytes(const void *Start) { return malloc_usable_size(const_cast<void *>(Start)); }

// A small vector keeps its first few elements inside its owner.
template <typename T> size_t bytesOf(const SmallVectorImpl<T> &Vector) {
  return Vector.isSmall() ? 0 : Vector.capacity_in_bytes();
}

template <typename T> size_t bytesOf(const std::vector<T> &Vector) {
  return Vector.capacity() * sizeof(T);
}

template <bool IsPost> size_t bytesOf(const DominatorTreeBase<BasicBlock, IsPost> &Tree) {
  size_t Bytes = bytesOf(Tree.DomTreeNodes);
  for (const auto &Node : Tree.DomTreeNodes)
    Bytes += Node ? blockBytes(Node.get()) + bytesOf(Node->Children) : 0;
  return Bytes;
}

size_t bytesOf(const LoopInfo &Loops) {
  size_t Bytes = Loops.BBMap.getMemorySize() + Loops.LoopAllocator.getTotalMemory();
  for (const Loop *L : Loops.getLoopsInPreorder()) {
    size_t SetBytes = L->DenseBlockSet.isSmall() ? 0 : L->DenseBlockSet.capacity() * sizeof(void *);
    Bytes += bytesOf(L->Blocks) + bytesOf(L->SubLoops) + SetBytes;
  }
  return Bytes;
}

size_t bytesOf(const MemorySSAAnalysis::Result &Result) {
  const MemorySSA &Form = *Result.MSSA;
  size_t Bytes = blockBytes(&Form) + Form.ValueToMemoryAccess.getMemorySize() +
                 Form.PerBlockAccesses.getMemorySize() + Form.PerBlockDefs.getMemorySize();
  for (const auto &[Block, Accesses] : Form.PerBlockAccesses) {
    Bytes += 2 * blockBytes(Accesses.get());
    for (const MemoryAccess &Access : *Accesses)
      Bytes += sizeof(MemoryDef) + Access.getNumOperands() * sizeof(Use);
  }
  return Bytes;
}

size_t bytesOf(const ScalarEvolution &Evolution) {
  return Evolution.SCEVAllocator.getTotalMemory() + Evolution.ValueExprMap.getMemorySize() +
         Evolution.ValuesAtScopes.getMemorySize() + Evolution.LoopDispositions.getMemorySize() +
         Evolution.BlockDispositions.getMemorySize();
}

size_t bytesOf(const BranchProbabilityInfo &Info) {
  return Info.Probs.getMemorySize() + Info.Handles.getMemorySize();
}

size_t bytesOf(const BlockFrequencyInfo &Info) {
  return Info.BFI ? blockBytes(Info.BFI.get()) + bytesOf(Info.BFI->Freqs) + bytesOf(Info.BFI->RPOT) +
                        Info.BFI->Nodes.getMemorySize()
                  : 0;
}

size_t bytesOf(const CallGraph &Graph) {
  size_t Bytes = 0;
  // An entry of a map has three links and a colour.
  for (const auto &Entry : Graph)
    Bytes += sizeof(Entry) + 4 * sizeof(void *) + blockBytes(Entry.second.get()) +
             bytesOf(Entry.second->CalledFunctions);
  return Bytes;
}

size_t bytesOf(const LazyCallGraph &Graph) {
  return Graph.BPA.Allocator.getTotalMemory() + Graph.NodeMap.getMemorySize() +
         bytesOf(Graph.EntryEdges.Edges) + Graph.EntryEdges.EdgeIndexMap.getMemorySize();
}

template <typename UnitT> using AnyResult = typename AnalysisManager<UnitT>::ResultConceptT;

// The bytes of `Result`, with what it owns if `Key` is that of one of `AnalysisT`.
template <typename UnitT, typename... AnalysisT>
size_t resultBytes(AnalysisKey *Key, const AnyResult<UnitT> &Result) {
  auto Owned = [&](auto *Analysis) -> size_t {
    using PassT = std::remove_pointer_t<decltype(Analysis)>;
    using ModelT = detail::AnalysisResultModel<UnitT, PassT, typename PassT::Result,
                                               typename AnalysisManager<UnitT>::Invalidator>;
    return Key == PassT::ID() ? bytesOf(static_cast<const ModelT &>(Result).Result) : 0;
  };
  return blockBytes(&Result) + (Owned(static_cast<AnalysisT *>(nullptr)) + ...);
}

template <typename UnitT, typename... AnalysisT>
size_t newestResultBytes(AnalysisManager<UnitT> &Manager, const UnitT *Unit) {
  auto Results = Manager.AnalysisResultLists.find(const_cast<UnitT *>(Unit));
  if (Results == Manager.AnalysisResultLists.end() || Results->second.empty())
    return 0;
  auto &[Key, Result] = Results->second.back();
  return resultBytes<UnitT, AnalysisT...>(Key, *Result);
}

} // namespace

// Measures the result of the analysis that has just run on `Unit`. Those of loops and of components
// of the call graph count as nothing, since LLVM does not report all of them when they go.
size_t measureNewResult(Session &S, StringRef ClassName, const Any &Unit) {
  if (auto *F = any_cast<const Function *>(&Unit))
    return S.ResultBytes[{*F, ClassName}] =
               newestResultBytes<Function, DominatorTreeAnalysis, PostDominatorTreeAnalysis,
                                 LoopAnalysis, MemorySSAAnalysis, ScalarEvolutionAnalysis,
                                 BranchProbabilityAnalysis, BlockFrequencyAnalysis>(*S.FAM, *F);
  auto *M = any_cast<const Module *>(&Unit);
  if (!M || !S.MAM)
    return 0;
  return S.ResultBytes[{nullptr, ClassName}] =
             newestResultBytes<Module, CallGraphAnalysis, LazyCallGraphAnalysis>(*S.MAM, *M);
}

// What a result for `F`, or else for the module, was measured at. It is being dropped.
size_t takeResultBytes(Session &S, StringRef ClassName, const Function *F) {
  auto Entry = S.ResultBytes.find({F, ClassName});
  if (Entry == S.ResultBytes.end())
    return 0;
  size_t Bytes = Entry->second;
  S.ResultBytes.erase(Entry);
  return Bytes;
}

} // namespace passdag
