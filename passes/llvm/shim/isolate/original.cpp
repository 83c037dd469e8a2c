// The module's side of isolated jobs: makes their pieces, and takes their results back.
#include "isolate.h"

#include "llvm/Support/xxhash.h"

namespace passdag::isolate {

struct SymbolView {
  Text Header;
  // Instructions, for a function.
  size_t Size;
  // For code: globals with the same number must be in one object.
  size_t Cluster;
  // Whether it stays though no function uses it.
  bool IsRoot;
  // Whether it changes what a pass may do with the C library's function of the same name.
  bool ShadowsLibrary;
};

unsigned traitsOf(const GlobalValue &G) {
  unsigned Traits = (G.isDeclaration() ? 0 : IsDefined) | (G.hasLocalLinkage() ? IsLocal : 0) |
                    (G.hasPrivateLinkage() ? IsPrivate : 0) | (isa<GlobalAlias>(G) ? IsAlias : 0) |
                    (G.canBenefitFromLocalAlias() ? MayHaveLocalAlias : 0);
  if (auto *V = dyn_cast<GlobalVariable>(&G))
    return Traits | (V->isConstant() && V->hasDefinitiveInitializer() && !holdsLabels(*V) ? IsFoldable : 0);
  auto *F = dyn_cast<Function>(&G);
  if (!F)
    return Traits;
  bool IsAlways = F->hasFnAttribute(Attribute::AlwaysInline);
  bool IsNever = F->hasFnAttribute(Attribute::NoInline) || (F->isInterposable() && !IsAlways) ||
                 any_of(*F, [](const BasicBlock &Block) { return Block.hasAddressTaken(); });
  return Traits | IsFunction | (IsNever ? IsNeverInlined : IsAlways ? IsAlwaysInlined : 0);
}

std::string headerOf(const GlobalValue &G, const DenseSet<Type *> *Named, std::string &Refusal) {
  Writer Out(G.getContext());
  Out.Named = Named;
  Out.header(G);
  if (Refusal.empty())
    Refusal = Out.Refusal;
  return Out.finish(PieceKind::Header, G.getName(), traitsOf(G));
}

// A function's signature must have the same types in its body, in its callers and in the module.
static void keepName(Original &O, Type *T) {
  if (!T->getNumContainedTypes() || !O.Named.insert(T).second)
    return;
  if (auto *Structure = dyn_cast<StructType>(T); Structure && !Structure->isLiteral() && !Structure->hasName())
    Structure->setName("unnamed");
  for (Type *Part : T->subtypes())
    keepName(O, Part);
}

// Pieces know globals by name, and a new string shifts the number in each later `.str.12`. So a
// private variable is named after its contents. Any names would give right code.
static void nameByContents(Original &O) {
  SmallVector<std::pair<GlobalVariable *, std::string>> Renamed;
  for (GlobalVariable &V : O.M.globals())
    if (V.hasPrivateLinkage() && !V.hasComdat() && !V.getName().starts_with("\1") &&
        !O.M.getComdatSymbolTable().contains(V.getName())) {
      Renamed.emplace_back(&V, V.getName().take_front(V.getName().find('.', 1)));
      V.setName("");
    }
  // Those that point to others come last, when these have their names.
  std::stable_partition(Renamed.begin(), Renamed.end(),
                        [](auto &Each) { return isa<ConstantData>(Each.first->getInitializer()); });
  StringMap<unsigned> Counts;
  auto Name = [&](GlobalValue &G, std::string Stem) {
    for (unsigned &Count = Counts[Stem]; !G.hasName(); ++Count)
      if (std::string Wanted = Count ? Stem + "." + utostr(Count) : Stem; !O.M.getNamedValue(Wanted))
        G.setName(Wanted);
  };
  for (auto &[V, Stem] : Renamed) {
    Writer Out(O.M.getContext());
    Out.Named = &O.Named;
    Out.constant(V->getInitializer());
    uint64_t Hash = xxh3_64bits(Out.finish(PieceKind::Body, ""));
    Name(*V, (Stem.empty() ? "unnamed" : Stem) + "." + utohexstr(uint32_t(Hash), true));
  }
  for (GlobalValue &G : O.M.global_values())
    if (!G.hasName())
      Name(G, "unnamed");
}

static bool isRoot(const GlobalValue &G) {
  if (!G.isDiscardableIfUnused() || (G.hasComdat() && G.getComdat()->getUsers().size() > 1))
    return true;
  G.removeDeadConstantUsers();
  return G.isUsedByMetadata() || !all_of(G.users(), IsaPred<Instruction>);
}

// A pass that adds a call declares the callee, unless the module has that name already.
static bool shadowsLibrary(const Original &O, const GlobalValue &G) {
  LibFunc Known;
  if (!O.Library->getLibFunc(G.getName(), Known))
    return false;
  auto *F = dyn_cast<Function>(&G);
  return !F || !F->isDeclaration() || F->hasFnAttribute(Attribute::NoBuiltin) ||
         F->getCallingConv() != CallingConv::C || !O.Library->getLibFunc(*F, Known);
}

// Returns null, with the reason, if the work cannot be isolated.
extern "C" Original *passdag_isolate(Session *S, Work Kind, Sink Reason) {
  auto O = std::make_unique<Original>(*S, Kind);
  O->Machine = S->Builder->TM;
  if (Kind == Work::Code && S->Own && O->Machine) {
    O->OwnMachine = expectedToOptional(machineForCode(*S, O->M)).value_or(nullptr);
    O->Machine = O->OwnMachine.get();
  }
  if (std::string Obstacle = obstacleTo(*O); !Obstacle.empty())
    return Reason.fail(Obstacle), nullptr;

  using Model = detail::AnalysisPassModel<Function, TargetLibraryAnalysis, FunctionAnalysisManager::Invalidator>;
  O->Library = static_cast<Model &>(S->FAM->lookUpPass(TargetLibraryAnalysis::ID())).Pass.BaselineInfoImpl;
  if (!O->Library)
    O->Library.emplace(O->M.getTargetTriple());
  O->KeepsLines = O->M.getContext().getDiagHandlerPtr()->isAnyRemarkEnabled();
  for (Function &F : O->M)
    keepName(*O, F.getFunctionType());
  nameByContents(*O);
  for (GlobalValue &G : O->M.global_values())
    O->Globals.push_back(&G);
  if (Kind == Work::Code)
    prepareParts(*O);
  return O.release();
}

extern "C" void passdag_free_original(Original *O) { delete O; }

// Those settings of the machine and of the passes that a command line may not show.
extern "C" void passdag_original_settings(Original *O, Sink Settings) {
  const TargetMachine &Machine = *O->Machine;
  const PipelineTuningOptions &Tuning = O->S.Builder->PTO;
  SinkStream(Settings) << Machine.getTargetTriple().str() << ' ' << Machine.getTargetCPU() << ' '
                       << Machine.getTargetFeatureString() << ' ' << int(Machine.getOptLevel()) << ' '
                       << Machine.getRelocationModel() << ' ' << Machine.getCodeModel() << ' '
                       << int(Machine.Options.ExceptionModel) << ' ' << O->KeepsLines << ' '
                       << Tuning.LoopInterleaving << Tuning.LoopVectorization << Tuning.SLPVectorization
                       << Tuning.LoopUnrolling << ' ' << O->Inlining.DefaultThreshold;
}

extern "C" bool passdag_original_describes_types(Original *O) {
  return any_of(O->M.debug_compile_units(),
                [](auto *Unit) { return Unit->getEmissionKind() == DICompileUnit::FullDebug; });
}

extern "C" bool passdag_original_environment(Original *O, Sink Out, Sink Reason) {
  Writer Piece(O->M.getContext());
  Piece.Named = &O->Named;
  Piece.environment(O->M);
  Out.Write(Out.Context, Text::of(Piece.finish(PieceKind::Environment, "")));
  return Piece.Refusal.empty() || Reason.fail(Piece.Refusal);
}

extern "C" bool passdag_original_symbols(Original *O, void *Context,
                                         void (*Take)(void *, const SymbolView *), Sink Reason) {
  std::vector<size_t> Clusters = O->Kind == Work::Code ? inseparable(*O) : std::vector<size_t>(O->Globals.size());
  std::string Refusal;
  for (auto [G, Cluster] : zip(O->Globals, Clusters)) {
    auto *F = dyn_cast<Function>(G);
    size_t Size = 0;
    if (F && O->Kind != Work::CallGraph)
      for (const BasicBlock &Block : *F)
        Size += Block.size();
    std::string Header = headerOf(*G, &O->Named, Refusal);
    SymbolView View{Text::of(Header), Size, Cluster, O->Kind == Work::CallGraph && isRoot(*G),
                    shadowsLibrary(*O, *G)};
    Take(Context, &View);
  }
  return Refusal.empty() || Reason.fail(Refusal);
}

// The bodies of some globals, for passes to change or to read.
extern "C" bool passdag_original_bodies(Original *O, const size_t *Places, size_t Count, Sink Out,
                                        Sink Reason) {
  SmallVector<GlobalValue *> Chosen;
  for (size_t Place : ArrayRef(Places, Count))
    Chosen.push_back(O->Globals[Place]);
  Writer Piece(O->M.getContext());
  Piece.Named = &O->Named;
  Piece.MaskName = Chosen[0]->getName();
  Piece.Hiding = &(O->Masks[Piece.MaskName] = Mask());
  Piece.KeepsLines = O->KeepsLines;
  Piece.bodies(Chosen);
  Out.Write(Out.Context, Text::of(Piece.finish(PieceKind::Body, Piece.MaskName)));
  return Piece.Refusal.empty() || Reason.fail(Piece.Refusal);
}

// Reads the results of jobs into the module, and deletes the functions that nothing uses now.
extern "C" void passdag_original_accept(Original *O, const Text *Pieces, size_t Count,
                                        const size_t *Dead, size_t DeadCount) {
  O->S.RunningPass = "";
  Destination To{O->M, &O->Masks, nullptr, O->KeepsLines};
  for (Text Piece : ArrayRef(Pieces, Count))
    read(To, Piece.ref());
  for (size_t Place : ArrayRef(Dead, DeadCount))
    cast<Function>(O->Globals[Place])->dropAllReferences();
  for (size_t Place : ArrayRef(Dead, DeadCount))
    O->Globals[Place]->eraseFromParent();
}

} // namespace passdag::isolate
