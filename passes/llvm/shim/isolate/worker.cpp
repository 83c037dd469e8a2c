// A thread's side of isolated jobs: builds a module from pieces, and makes pieces of the result.
//
// Pass objects and analysis managers last from job to job. The context does not, since it would
// carry names, numbers and memory from one job into the next.
#include "isolate.h"

#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

namespace passdag::isolate {

struct Job {
  LLVMContext Context;
  Module M{"", Context};
  StandIns Made;
  // The names of the globals that are the job's own, in order. It only reads the others.
  std::vector<std::string> Order;
  StringSet<> Own;
  StringMap<unsigned> Loaded;
  DenseMap<const GlobalVariable *, MaybeAlign> Alignments;
  std::vector<Remark> Remarks;
  // What LLVM has said that cannot be repeated later.
  std::string Refusal;
};

struct Worker {
  const Original &O;
  Session *S = nullptr;
  std::unique_ptr<Job> Current = std::make_unique<Job>();
};

namespace {

// Keeps the remarks that the module's own handler wants.
struct Collector : DiagnosticHandler {
  Collector(Job &J, const DiagnosticHandler &Host) : J(J), Host(Host) {}

  bool isAnalysisRemarkEnabled(StringRef Pass) const override { return Host.isAnalysisRemarkEnabled(Pass); }
  bool isMissedOptRemarkEnabled(StringRef Pass) const override { return Host.isMissedOptRemarkEnabled(Pass); }
  bool isPassedOptRemarkEnabled(StringRef Pass) const override { return Host.isPassedOptRemarkEnabled(Pass); }
  bool isAnyRemarkEnabled() const override { return Host.isAnyRemarkEnabled(); }

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    auto *Remark = dyn_cast<DiagnosticInfoOptimizationBase>(&Info);
    if (!Remark) {
      // The host knows where in the source it belongs, and whether it is an error.
      if (J.Refusal.empty()) {
        raw_string_ostream Out(J.Refusal);
        DiagnosticPrinterRawOStream Printer(Out << "LLVM reports: ");
        Info.print(Printer);
      }
    } else if (Remark->isEnabled() && J.Own.contains(Remark->getFunction().getName())) {
      int Kind = Info.getKind();
      if (Kind >= DK_FirstMachineRemark && Kind <= DK_LastMachineRemark)
        Kind = Remark->isPassed() ? DK_OptimizationRemark : Remark->isMissed() ? DK_OptimizationRemarkMissed : DK_OptimizationRemarkAnalysis;
      J.Remarks.push_back({Kind, Remark->isVerbose(), Remark->getPassName().str(), Remark->getRemarkName().str(),
                           Remark->getFunction().getName().str(), Remark->getMsg(), Remark->getLocation()});
    }
    return true;
  }

  Job &J;
  const DiagnosticHandler &Host;
};

// Inlines only into the job's own functions. The others are there to be inlined as they are.
struct OwnCallersAdvisor : DefaultInlineAdvisor {
  OwnCallersAdvisor(Session &S, const InlineParams &Params)
      : DefaultInlineAdvisor(*S.M, *S.FAM, Params, {ThinOrFullLTOPhase::None, InlinePass::CGSCCInliner}), S(S) {}

  std::unique_ptr<InlineAdvice> getAdviceImpl(CallBase &Call) override {
    if (S.ReadOnly.contains(Call.getCaller()))
      return std::make_unique<InlineAdvice>(this, Call, getCallerORE(Call), false);
    return DefaultInlineAdvisor::getAdviceImpl(Call);
  }

  Session &S;
};

bool isLeftOut(const Session &S, StringRef ClassName, const Any &Unit) {
  auto *Component = any_cast<const LazyCallGraph::SCC *>(&Unit);
  auto IsReadOnly = [&](auto &Member) { return S.ReadOnly.contains(&Member.getFunction()); };
  // That pass changes signatures, and a job cannot see all callers.
  return ClassName == "ArgumentPromotionPass" || (Component && all_of(**Component, IsReadOnly));
}

std::unique_ptr<TargetMachine> copyOf(const TargetMachine &From) {
  std::unique_ptr<TargetMachine> Copy(From.getTarget().createTargetMachine(
      From.getTargetTriple(), From.getTargetCPU(), From.getTargetFeatureString(), From.Options,
      From.getRelocationModel(), From.getCodeModel(), From.getOptLevel()));
  Copy->setLargeDataThreshold(From.LargeDataThreshold);
  Copy->setPGOOption(From.getPGOOption());
  return Copy;
}

void makeDeclaration(GlobalValue &G) {
  if (!G.hasExternalWeakLinkage())
    G.setLinkage(GlobalValue::ExternalLinkage);
}

// Gives each global that has no body here a form that lets passes assume no more than they could.
void prepareForPasses(Worker &W, ArrayRef<Text> Shared) {
  Job &J = *W.Current;
  for (Function &F : J.M) {
    if (F.isDeclaration())
      makeDeclaration(F);
    // The call graph has a node even for a declaration, if an alias names it.
    if (!J.Own.contains(F.getName()))
      W.S->ReadOnly.insert(&F);
  }
  for (GlobalVariable &V : J.M.globals()) {
    // Only a definition has a known size, and an alignment that may be raised.
    if (V.isDeclaration() && !V.isConstant() && J.Loaded.lookup(V.getName()) & IsDefined)
      V.setInitializer(UndefValue::get(V.getValueType()));
    else if (V.isDeclaration())
      makeDeclaration(V);
    J.Alignments[&V] = V.getAlign();
  }
  if (W.O.Kind != Work::CallGraph)
    return;
  // This stands for the uses in the rest of the module: a call here is then not the last one.
  SmallVector<GlobalValue *> Used;
  for (Text Name : Shared)
    Used.push_back(J.M.getNamedValue(Name.ref()));
  appendToCompilerUsed(J.M, Used);
  J.Loaded["llvm.compiler.used"] = 0;
  W.S->MAM->getResult<InlineAdvisorAnalysis>(J.M).Advisor = std::make_unique<OwnCallersAdvisor>(*W.S, W.O.Inlining);
}

// A local symbol may be used by another part, so it is hidden until the objects are joined.
void prepareForCode(Worker &W) {
  Job &J = *W.Current;
  NamedMDNode *List = J.M.getNamedMetadata("passdag.retained");
  SmallVector<GlobalValue *> Retained;
  for (MDNode *Each : List->operands())
    Retained.push_back(mdconst::extract<GlobalValue>(Each->getOperand(0)));
  J.M.eraseNamedMetadata(List);
  bool IsShared = W.O.Machine->getRelocationModel() != Reloc::Static && J.M.getPIELevel() == PIELevel::Default;
  for (GlobalValue &G : J.M.global_values()) {
    bool IsOwn = J.Own.contains(G.getName());
    // Code that must not be interposed uses a local alias, which the join makes.
    bool NeedsAlias = !IsOwn && IsShared && G.isDSOLocal() && J.Loaded.lookup(G.getName()) & MayHaveLocalAlias;
    if (NeedsAlias)
      G.setName(G.getName() + "$local");
    if (G.hasLocalLinkage() || NeedsAlias) {
      G.setLinkage(GlobalValue::ExternalLinkage);
      G.setVisibility(GlobalValue::HiddenVisibility);
    }
    if (!IsOwn && G.isDeclaration())
      makeDeclaration(G);
    else if (!IsOwn)
      G.setLinkage(GlobalValue::AvailableExternallyLinkage);
  }
  appendToUsed(J.M, Retained);
}

// Writes what the job did besides changing its functions, unless that is nothing.
void writeNotes(Job &J, bool HasStandIns, function_ref<void(StringRef)> Send) {
  Writer Notes(J.Context);
  Notes.Known = HasStandIns ? &J.Made : nullptr;
  for (GlobalVariable &V : J.M.globals())
    if (auto Old = J.Alignments.find(&V); Old != J.Alignments.end() && Old->second != V.getAlign())
      Notes.alignment(V);
  for (const Remark &Each : J.Remarks)
    Notes.remark(Each);
  if (!Notes.Contents.Bytes.empty())
    Send(Notes.finish(PieceKind::Notes, ""));
}

void send(Sink Out, StringRef Item) {
  Output Framed;
  Framed.text(Item);
  Out.Write(Out.Context, Text::of(Framed.Bytes));
}

} // namespace

// The session is the caller's to free, before the worker.
extern "C" Worker *passdag_new_worker(const Original *O, Session **Made) {
  std::unique_ptr<Session> S = newOwnedSession();
  auto *W = new Worker{*O, S.get()};
  Owned &Own = *S->Own;
  S->Worker = W;
  S->M = &W->Current->M;
  S->MAM = &Own.MAM;
  S->FAM = &Own.FAM;
  Own.TM = copyOf(*O->Machine);
  Own.Instrumentations.emplace(Own.Context, false);
  Own.Instrumentations->registerCallbacks(S->Callbacks, &Own.MAM);
  observe(*S, S->Callbacks);
  // The observer is not asked about a pass that is left out here, or it would wait for its end.
  S->Callbacks.registerShouldRunOptionalPassCallback(
      [&S = *S, Ask = S->Callbacks.ShouldRunOptionalPassCallbacks.pop_back_val()](StringRef Name, Any Unit) mutable {
        return !isLeftOut(S, Name, Unit) && Ask(Name, Unit);
      });
  const PassBuilder &From = *O->S.Builder;
  PassBuilder &Builder = S->Builder.emplace(Own.TM.get(), From.PTO, From.PGOOpt, &S->Callbacks);
  if (O->S.Own)
    registerPlugins(Builder);
  else if (O->S.OfferHostPipeline)
    O->S.OfferHostPipeline(Builder);
  const TargetOptions &Options = Own.TM->Options;
  Own.FAM.registerPass([&] { return TargetLibraryAnalysis(*O->Library); });
  Own.MAM.registerPass([&] {
    return RuntimeLibraryAnalysis(Own.TM->getTargetTriple(), Options.ExceptionModel, Options.FloatABIType,
                                  Options.EABIVersion, Options.MCOptions.ABIName, Options.VecLib);
  });
  Builder.registerModuleAnalyses(Own.MAM);
  Builder.registerCGSCCAnalyses(Own.CGAM);
  Builder.registerFunctionAnalyses(Own.FAM);
  Builder.registerLoopAnalyses(Own.LAM);
  Builder.crossRegisterProxies(Own.LAM, Own.FAM, Own.CGAM, Own.MAM);
  *Made = S.release();
  return W;
}

extern "C" void passdag_free_worker(Worker *W) { delete W; }

// Replaces the session's module. `Shared` names the functions that have users outside the job.
extern "C" void passdag_worker_load(Worker *W, const Text *Pieces, size_t Count, const Text *Own,
                                    size_t OwnCount, const Text *Shared, size_t SharedCount) {
  Session &S = *W->S;
  // The results for smaller units may point into those for larger ones, so they go first.
  S.Own->LAM.clear(), S.Own->FAM.clear(), S.Own->CGAM.clear(), S.Own->MAM.clear();
  S.Identities.clear(), S.Hashes.clear(), S.ResultBytes.clear(), S.Intrinsics.clear();
  S.Component.clear(), S.ReadOnly.clear();
  S.InFunction = S.InWalk = PreservedAnalyses::all();
  W->Current.reset();
  Job &J = *(W->Current = std::make_unique<Job>());
  S.M = &J.M;
  J.Context.setDiscardValueNames(true);
  J.Context.setDiagnosticHandler(std::make_unique<Collector>(J, *W->O.M.getContext().getDiagHandlerPtr()));
  J.Context.setMisExpectWarningRequested(W->O.M.getContext().getMisExpectWarningRequested());
  for (Text Name : ArrayRef(Own, OwnCount))
    J.Own.insert(J.Order.emplace_back(Name.ref()));

  bool IsCode = W->O.Kind == Work::Code;
  Destination To{J.M, nullptr, &J.Made, true, IsCode ? &J.Own : nullptr};
  for (Text Piece : ArrayRef(Pieces, Count))
    read(To, Piece.ref());
  J.Loaded = std::move(To.Traits);
  S.MAM->getResult<FunctionAnalysisManagerModuleProxy>(J.M);
  if (IsCode)
    return prepareForCode(*W);
  // Function passes use it only if it is there.
  if (J.M.getProfileSummary(false) || W->O.Kind == Work::CallGraph)
    S.MAM->getResult<ProfileSummaryAnalysis>(J.M);
  prepareForPasses(*W, {Shared, SharedCount});
}

// Sends pieces, each after its length: the globals that passes have added, and the job's functions.
extern "C" bool passdag_worker_save(Worker *W, Sink Out, Sink Reason) {
  Job &J = *W->Current;
  auto SendBodies = [&](ArrayRef<GlobalValue *> Globals) {
    Writer Piece(J.Context);
    Piece.Known = &J.Made;
    Piece.bodies(Globals);
    send(Out, Piece.finish(PieceKind::Body, Globals[0]->getName()));
    if (J.Refusal.empty())
      J.Refusal = Piece.Refusal;
  };
  SmallVector<GlobalValue *> Added, Own;
  for (GlobalValue &G : J.M.global_values()) {
    if (J.Loaded.contains(G.getName()))
      continue;
    if (!G.isDeclaration() && (!isa<GlobalVariable>(G) || !G.hasPrivateLinkage() || G.hasComdat()))
      return Reason.fail("a pass has defined `" + G.getName() + "`");
    G.removeDeadConstantUsers();
    if (!G.use_empty() || G.isUsedByMetadata())
      Added.push_back(&G);
  }
  // No other job has the same first function, and no private name of the module has two dots in a row.
  for (auto [Number, G] : enumerate(Added))
    if (!G->isDeclaration())
      G->setName(Twine(G->getName().take_front(G->getName().find('.', 1)).str()) + ".." + Twine(Number) + "." + J.Order[0]);
  for (GlobalValue *G : Added) {
    send(Out, headerOf(*G, nullptr, J.Refusal));
    if (!G->isDeclaration() && !holdsLabels(*cast<GlobalVariable>(G)))
      SendBodies(G);
  }
  for (const std::string &Name : J.Order)
    Own.push_back(J.M.getFunction(Name));
  if (W->O.Kind == Work::Functions)
    SendBodies(Own);
  else
    for (GlobalValue *G : Own) {
      send(Out, headerOf(*G, nullptr, J.Refusal));
      SendBodies(G);
    }
  writeNotes(J, true, [&](StringRef Piece) { send(Out, Piece); });
  return J.Refusal.empty() || Reason.fail(J.Refusal);
}

// Sends an object and perhaps notes, each after its length.
extern "C" bool passdag_worker_generate(Session *S, Sink Out, Sink Reason) {
  Worker *W = S->Worker;
  if (!W)
    return Reason.fail("the module is no part of another");
  Job &J = *W->Current;
  // A machine keeps settings of the last function that it has seen.
  std::unique_ptr<TargetMachine> Machine = copyOf(*W->O.Machine);
  const TargetOptions &Options = Machine->Options;
  SmallString<0> Object;
  raw_svector_ostream Stream(Object);
  {
    legacy::PassManager Passes;
    Passes.add(createTargetTransformInfoWrapperPass(Machine->getTargetIRAnalysis()));
    Passes.add(new TargetLibraryInfoWrapperPass(*W->O.Library));
    Passes.add(new RuntimeLibraryInfoWrapper(J.M.getTargetTriple(), Options.ExceptionModel, Options.FloatABIType,
                                             Options.EABIVersion, Options.MCOptions.ABIName, Options.VecLib));
    if (Machine->addPassesToEmitFile(Passes, Stream, nullptr, CodeGenFileType::ObjectFile))
      return Reason.fail("the target cannot write an object");
    Passes.run(J.M);
  }
  send(Out, Object);
  writeNotes(J, false, [&](StringRef Piece) { send(Out, Piece); });
  return J.Refusal.empty() || Reason.fail(J.Refusal);
}

} // namespace passdag::isolate
