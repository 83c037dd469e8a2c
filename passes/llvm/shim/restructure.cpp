// LLVM's utilities that version a loop, unroll it and inline a call, for passes in Rust.
#include "shim.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/LoopAccessAnalysis.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopSimplify.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#include "llvm/Transforms/Utils/LoopVersioning.h"
#include "llvm/Transforms/Utils/UnrollLoop.h"

namespace passdag::restructure {

// The loop of a header, in the form that the utilities need.
struct FormedLoop {
  FormedLoop(FunctionAnalysisManager &FAM, BasicBlock *Header)
      : F(*Header->getParent()), LI(FAM.getResult<LoopAnalysis>(F)),
        DT(FAM.getResult<DominatorTreeAnalysis>(F)), SE(FAM.getResult<ScalarEvolutionAnalysis>(F)),
        AC(FAM.getResult<AssumptionAnalysis>(F)), L(LI.getLoopFor(Header)) {
    Loop *Outermost = L->getOutermostLoop();
    simplifyLoop(Outermost, &DT, &LI, &SE, &AC, nullptr, false);
    formLCSSARecursively(*L->getOutermostLoop(), DT, &LI, &SE);
  }

  Function &F;
  LoopInfo &LI;
  DominatorTree &DT;
  ScalarEvolution &SE;
  AssumptionCache &AC;
  Loop *L;
};

// The most trips of the block's loop, 0 if only its start knows them, and -1 if nothing does.
extern "C" int64_t passdag_most_trips(FunctionAnalysisManager *FAM, BasicBlock *Header) {
  Function &F = *Header->getParent();
  ScalarEvolution &SE = FAM->getResult<ScalarEvolutionAnalysis>(F);
  Loop *L = FAM->getResult<LoopAnalysis>(F).getLoopFor(Header);
  return SE.hasLoopInvariantBackedgeTakenCount(L) ? int64_t(SE.getSmallConstantMaxTripCount(L)) : -1;
}

// Says whether the trips of an innermost loop are independent enough to run side by side. If that
// takes a test, `Fallback` is the header of the copy that runs when the test fails.
extern "C" bool passdag_version_loop(FunctionAnalysisManager *FAM, BasicBlock *Header,
                                     unsigned MostTests, BasicBlock **Fallback) {
  FormedLoop Form(*FAM, Header);
  Loop *L = Form.L;
  *Fallback = nullptr;
  if (!L->isLoopSimplifyForm() || !L->isSafeToClone() || !L->getExitBlock())
    return false;
  const LoopAccessInfo &Accesses = FAM->getResult<LoopAccessAnalysis>(Form.F).getInfo(*L);
  if (!Accesses.canVectorizeMemory() || Accesses.hasConvergentOp() ||
      Accesses.getNumRuntimePointerChecks() > MostTests)
    return false;
  if (Accesses.getNumRuntimePointerChecks() == 0)
    return true;
  LoopVersioning Versions(Accesses, Accesses.getRuntimePointerChecking()->getChecks(), L, &Form.LI,
                          &Form.DT, &Form.SE);
  Versions.versionLoop();
  Versions.annotateLoopWithNoAlias();
  *Fallback = Versions.getNonVersionedLoop()->getHeader();
  return true;
}

// Unrolls a loop by `Count`, with a second loop for the trips that remain, and says whether it
// could. LLVM's own passes will neither vectorize nor unroll either. The first gets `Property`.
extern "C" bool passdag_unroll_loop(FunctionAnalysisManager *FAM, BasicBlock *Header, unsigned Count,
                                    const char *Property) {
  FormedLoop Form(*FAM, Header);
  UnrollLoopOptions Options{};
  Options.Count = Count;
  Options.Runtime = Options.AllowExpensiveTripCount = true;
  Options.SCEVExpansionBudget = 16;
  Loop *Remainder = nullptr;
  LoopUnrollResult Result =
      UnrollLoop(Form.L, Options, &Form.LI, &Form.SE, &Form.DT, &Form.AC,
                 &FAM->getResult<TargetIRAnalysis>(Form.F), nullptr, true, &Remainder);
  if (Result != LoopUnrollResult::PartiallyUnrolled)
    return false;
  addStringMetadataToLoop(Form.L, Property, 1);
  for (Loop *Each : {Form.L, Remainder})
    if (Each) {
      addStringMetadataToLoop(Each, "llvm.loop.isvectorized", 1);
      Each->setLoopAlreadyUnrolled();
    }
  return true;
}

extern "C" bool passdag_is_address_taken(BasicBlock *Block) { return Block->hasAddressTaken(); }

// Inlines a direct call of a function with a body, if both are compiled for the same processor.
extern "C" bool passdag_inline_call(CallBase *Call) {
  Function &Caller = *Call->getFunction(), *Callee = Call->getCalledFunction();
  if (!Callee || Callee->isDeclaration() || Callee->isInterposable() || Callee->hasPersonalityFn() ||
      Call->isNoInline() || !AttributeFuncs::areInlineCompatible(Caller, *Callee))
    return false;
  for (const char *Name : {"target-cpu", "target-features"})
    if (Caller.getFnAttribute(Name) != Callee->getFnAttribute(Name))
      return false;
  InlineFunctionInfo Info(nullptr, nullptr, nullptr, nullptr, false);
  return isInlineViable(*Callee).isSuccess() && InlineFunction(*Call, Info, true).isSuccess();
}

} // namespace passdag::restructure
