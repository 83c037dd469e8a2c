// Turns LLVM's instrumentation callbacks into events for the current observer.
#include "shim.h"

namespace passdag {
namespace {

// Managers, adaptors and proxies are LLVM's machinery, not passes or results.
bool isMachinery(StringRef ClassName) {
  return ClassName.contains("PassManager<") || ClassName.contains("PassAdaptor") ||
         ClassName.contains("Proxy") || ClassName == "DevirtSCCRepeatedPass" ||
         ClassName == "PassInstrumentationAnalysis";
}

// A loop counts as its function, a call-graph component as its first, and a module as none.
const Function *functionOf(const Any &Unit) {
  if (auto *F = any_cast<const Function *>(&Unit))
    return *F;
  if (auto *L = any_cast<const Loop *>(&Unit))
    return (*L)->getHeader()->getParent();
  if (auto *Component = any_cast<const LazyCallGraph::SCC *>(&Unit))
    return (*Component)->size() ? &(*Component)->begin()->getFunction() : nullptr;
  return nullptr;
}

const Function *withBody(Value *Handle) {
  auto *F = cast_or_null<Function>(Handle);
  return F && !F->isDeclaration() ? F : nullptr;
}

// A call-graph pass may split its component, and may change the calls to its functions. So its end
// is reported on the function that its start was, and verifying that one covers all of these.
bool reportEndOnComponent(Session &S, EventKind Kind, StringRef Name, const LazyCallGraph::SCC &C) {
  for (Value *Member : std::exchange(S.Component, {}))
    if (const Function *F = withBody(Member))
      S.AlsoChanged.insert(F);
  for (LazyCallGraph::Node &Member : C)
    if (const Function *F = withBody(&Member.getFunction()))
      S.AlsoChanged.insert(F);
  if (Kind == EventKind::PassChanged)
    for (const Function *F : to_vector(S.AlsoChanged))
      for (const User *Reader : F->users())
        if (auto *Call = dyn_cast<CallBase>(Reader); Call && Call->getParent())
          S.AlsoChanged.insert(Call->getFunction());
  S.notify(Kind, Name, S.AlsoChanged.empty() ? nullptr : S.AlsoChanged.front());
  S.AlsoChanged.clear();
  return true;
}

bool report(Session &S, EventKind Kind, StringRef ClassName, const Any &Unit) {
  // The start of a pass always goes out, so that a crash can be blamed on it.
  bool IsWanted = S.Current.WantsEvents || (S.Current.Notify && Kind == EventKind::PassStarted);
  if (!IsWanted || isMachinery(ClassName))
    return true;
  auto *Component = S.Current.WantsEvents ? any_cast<const LazyCallGraph::SCC *>(&Unit) : nullptr;
  if (Component && (Kind == EventKind::PassChanged || Kind == EventKind::PassUnchanged))
    return reportEndOnComponent(S, Kind, S.passName(ClassName), **Component);
  if (Component && Kind == EventKind::PassStarted) {
    S.Component.clear();
    for (LazyCallGraph::Node &Member : **Component)
      S.Component.emplace_back(&Member.getFunction());
  }
  size_t Bytes = 0;
  if (Kind == EventKind::AnalysisFinished)
    Bytes = measureNewResult(S, ClassName, Unit);
  else if (Kind == EventKind::Invalidated)
    Bytes = takeResultBytes(S, ClassName, functionOf(Unit));
  return S.notify(Kind, S.passName(ClassName), functionOf(Unit), Bytes);
}

EventKind ending(const PreservedAnalyses &Preserved) {
  return claimsChange(Preserved) ? EventKind::PassChanged : EventKind::PassUnchanged;
}

} // namespace

void observe(Session &S, PassInstrumentationCallbacks &Callbacks) {
  auto As = [&S](EventKind Kind) {
    return [&S, Kind](StringRef Name, Any Unit) { report(S, Kind, Name, Unit); };
  };
  Callbacks.registerShouldRunOptionalPassCallback([&S](StringRef Name, Any Unit) {
    // LLVM skips it anyway, so it must not count as a step of a bisection.
    const Function *F = S.Current.WantsEvents ? functionOf(Unit) : nullptr;
    if (F && F->hasOptNone() && !any_cast<const LazyCallGraph::SCC *>(&Unit))
      return true;
    return report(S, EventKind::MayRun, Name, Unit);
  });
  Callbacks.registerBeforeNonSkippedPassCallback([&S](StringRef Name, Any Unit) {
    S.RunningPass = Name;
    report(S, EventKind::PassStarted, Name, Unit);
  });
  Callbacks.registerAfterPassCallback(
      [&S](StringRef Name, Any Unit, const PreservedAnalyses &P) { report(S, ending(P), Name, Unit); });
  Callbacks.registerAfterPassInvalidatedCallback(
      [&S](StringRef Name, const PreservedAnalyses &P) { report(S, ending(P), Name, Any()); });
  Callbacks.registerBeforeAnalysisCallback(As(EventKind::AnalysisStarted));
  Callbacks.registerAfterAnalysisCallback(As(EventKind::AnalysisFinished));
  Callbacks.registerAnalysisInvalidatedCallback(As(EventKind::Invalidated));
  // LLVM clears a function's results when it deletes the function, and tells only its name.
  Callbacks.registerAnalysesClearedCallback([&S](StringRef UnitName) {
    if (Function *F = S.Current.WantsEvents ? S.M->getFunction(UnitName) : nullptr)
      reportCached(S, *F, EventKind::Invalidated);
  });
}

// Takes back what `observe` added to a host's callbacks.
void stopObserving(PassInstrumentationCallbacks &Callbacks) {
  Callbacks.ShouldRunOptionalPassCallbacks.pop_back();
  Callbacks.BeforeNonSkippedPassCallbacks.pop_back();
  Callbacks.AfterPassCallbacks.pop_back();
  Callbacks.AfterPassInvalidatedCallbacks.pop_back();
  Callbacks.BeforeAnalysisCallbacks.pop_back();
  Callbacks.AfterAnalysisCallbacks.pop_back();
  Callbacks.AnalysisInvalidatedCallbacks.pop_back();
  Callbacks.AnalysesClearedCallbacks.pop_back();
}

// Sends one event for each result that `Manager` holds for `Unit`, which is `F` unless that is null.
template <typename UnitT>
static void reportCached(Session &S, AnalysisManager<UnitT> &Manager, UnitT &Unit, const Function *F,
                         EventKind Kind) {
  auto Results = Manager.AnalysisResultLists.find(&Unit);
  if (Results == Manager.AnalysisResultLists.end())
    return;
  for (auto &[Key, Result] : Results->second) {
    StringRef ClassName = Manager.lookUpPass(Key).name();
    if (!isMachinery(ClassName))
      S.notify(Kind, S.passName(ClassName), F, takeResultBytes(S, ClassName, F));
  }
}

void reportCached(Session &S, Function &F, EventKind Kind) { reportCached(S, *S.FAM, F, &F, Kind); }

void reportCached(Session &S, Module &M, EventKind Kind) { reportCached(S, *S.MAM, M, nullptr, Kind); }

} // namespace passdag
