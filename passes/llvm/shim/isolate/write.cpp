// Writes pieces. `read.cpp` mirrors it, record by record.
#include "piece.h"

#include "llvm/IR/Operator.h"

namespace passdag::isolate {

SmallSetVector<GlobalVariable *, 2> labelTables(const Function &F) {
  SmallSetVector<GlobalVariable *, 2> Tables;
  SmallSetVector<User *, 8> Reached;
  for (const BasicBlock &Block : F)
    if (BlockAddress *Address = BlockAddress::lookup(&Block))
      Reached.insert(Address);
  for (size_t I = 0; I < Reached.size(); ++I)
    for (User *Reader : Reached[I]->users())
      if (auto *Table = dyn_cast<GlobalVariable>(Reader))
        Tables.insert(Table);
      else if (isa<Constant>(Reader) && !isa<GlobalValue>(Reader))
        Reached.insert(Reader);
  return Tables;
}

bool holdsLabels(const GlobalVariable &Variable) {
  SmallSetVector<const User *, 8> Reached;
  Reached.insert(&Variable);
  for (size_t I = 0; I < Reached.size(); ++I)
    for (const Value *Part : Reached[I]->operands())
      if (isa<BlockAddress>(Part))
        return true;
      else if (isa<ConstantAggregate, ConstantExpr>(Part))
        Reached.insert(cast<User>(Part));
  return false;
}

unsigned Writer::refuse(const Twine &Reason) {
  if (Refusal.empty())
    Refusal = Reason.str();
  return 0;
}

std::string Writer::finish(PieceKind Kind, StringRef Name, unsigned Traits) {
  fillShells();
  Output Whole;
  Whole.Bytes.reserve(Definitions.Bytes.size() + Contents.Bytes.size() + 32 * Uses.size() + 64);
  Whole.numbers(Kind, Traits, Size);
  Whole.text(Name);
  Whole.number(Uses.size());
  for (auto [Used, Calls] : Uses) {
    Whole.text(Used->getName());
    Whole.number(Calls);
  }
  Whole.text(Definitions.Bytes);
  Whole.Bytes += Contents.Bytes;
  return std::move(Whole.Bytes);
}

unsigned Writer::global(const GlobalValue &G) { return Uses.insert({&G, 0}).first - Uses.begin(); }

unsigned Writer::type(Type *T) {
  if (unsigned Id = Types.lookup(T))
    return Id;
  SmallVector<unsigned, 8> Parts;
  for (Type *Part : T->subtypes())
    Parts.push_back(type(Part));
  Definitions.numbers(Definition::Type, T->getTypeID());
  Definitions.list(Parts);
  if (auto *Structure = dyn_cast<StructType>(T)) {
    bool HasName = Structure->hasName() && (!Named || Named->contains(T) || Structure->isOpaque());
    if (Structure->isOpaque() && !HasName)
      refuse("an opaque structure has no name");
    Definitions.numbers(Structure->isPacked(), Structure->isOpaque());
    Definitions.text(HasName ? Structure->getName() : "");
  } else if (auto *Extension = dyn_cast<TargetExtType>(T)) {
    Definitions.list(Extension->int_params());
    Definitions.text(Extension->getName());
  } else if (auto *Vector = dyn_cast<VectorType>(T)) {
    Definitions.number(Vector->getElementCount().getKnownMinValue());
  } else if (T->isArrayTy()) {
    Definitions.number(T->getArrayNumElements());
  } else {
    // The width of an integer, the address space of a pointer, or whether a function is variadic.
    Definitions.number(T->getSubclassData());
  }
  return Types.try_emplace(T, Types.size() + 1).first->second;
}

unsigned Writer::attributes(AttributeSet Set) {
  if (!Set.hasAttributes())
    return 0;
  if (unsigned Id = Sets.lookup(Set.SetNode))
    return Id;
  for (Attribute A : Set)
    if (A.isTypeAttribute() && A.getValueAsType())
      type(A.getValueAsType());
  Definitions.numbers(Definition::Attributes, Set.getNumAttributes());
  auto Range = [&](const ConstantRange &R) {
    Definitions.wide(R.getLower());
    Definitions.wide(R.getUpper());
  };
  for (Attribute A : Set) {
    Definitions.number(A.isStringAttribute() ? Attribute::None : A.getKindAsEnum());
    if (A.isStringAttribute()) {
      Definitions.text(A.getKindAsString());
      Definitions.text(A.getValueAsString());
    } else if (A.isIntAttribute()) {
      Definitions.number(A.getValueAsInt());
    } else if (A.isTypeAttribute()) {
      Definitions.number(Types.lookup(A.getValueAsType()));
    } else if (A.isConstantRangeAttribute()) {
      Range(A.getValueAsConstantRange());
    } else if (A.isConstantRangeListAttribute()) {
      Definitions.number(A.getValueAsConstantRangeList().size());
      for_each(A.getValueAsConstantRangeList(), Range);
    }
  }
  return Sets.try_emplace(Set.SetNode, Sets.size() + 1).first->second;
}

unsigned Writer::attributes(AttributeList List) {
  if (List.isEmpty())
    return 0;
  if (unsigned Id = Lists.lookup(List.getRawPointer()))
    return Id;
  SmallVector<unsigned, 8> Parts = {attributes(List.getFnAttrs()), attributes(List.getRetAttrs())};
  for (unsigned I = 2; I < List.getNumAttrSets(); ++I)
    Parts.push_back(attributes(List.getParamAttrs(I - 2)));
  Definitions.number(Definition::AttributeList);
  Definitions.list(Parts);
  return Lists.try_emplace(List.getRawPointer(), Lists.size() + 1).first->second;
}

// Inline assembly counts as a constant.
unsigned Writer::constant(const Value *V) {
  if (!V)
    return 0;
  if (unsigned Id = Constants.lookup(V))
    return Id;
  SmallVector<unsigned, 8> Parts;
  if (isa<Constant>(V) && !isa<GlobalValue, BlockAddress>(V))
    for (const Value *Part : cast<Constant>(V)->operands())
      Parts.push_back(constant(Part));
  auto *Assembly = dyn_cast<InlineAsm>(V);
  auto *Address = dyn_cast<GEPOperator>(V);
  unsigned Own = type(Assembly ? Assembly->getFunctionType() : V->getType());
  unsigned Source = Address ? type(Address->getSourceElementType()) : 0;
  Definitions.numbers(Definition::Constant, V->getValueID(), Own);
  Definitions.list(Parts);
  if (auto *G = dyn_cast<GlobalValue>(V)) {
    Definitions.number(global(*G));
  } else if (auto *Integer = dyn_cast<ConstantInt>(V)) {
    Definitions.wide(Integer->getValue());
  } else if (auto *Real = dyn_cast<ConstantFP>(V)) {
    Definitions.wide(Real->getValueAPF().bitcastToAPInt());
  } else if (auto *Data = dyn_cast<ConstantDataSequential>(V)) {
    Definitions.text(Data->getRawDataValues());
  } else if (auto *Label = dyn_cast<BlockAddress>(V)) {
    const Function &F = *Label->getFunction();
    if (!Functions.contains(&F))
      refuse("the address of a label of `" + F.getName() + "` is used outside it");
    Definitions.numbers(global(F), std::distance(F.begin(), std::as_const(*Label->getBasicBlock()).getIterator()));
  } else if (auto *Expression = dyn_cast<ConstantExpr>(V)) {
    Definitions.numbers(Expression->getOpcode(), V->getRawSubclassOptionalData(), Source);
    std::optional<ConstantRange> Range = Address ? Address->getInRange() : std::nullopt;
    Definitions.number(Range.has_value());
    if (Range)
      Definitions.wide(Range->getLower()), Definitions.wide(Range->getUpper());
    if (Expression->getOpcode() == Instruction::ShuffleVector)
      Definitions.list(Expression->getShuffleMask());
  } else if (Assembly) {
    Definitions.text(Assembly->getAsmString());
    Definitions.text(Assembly->getConstraintString());
    Definitions.numbers(Assembly->hasSideEffects(), Assembly->isAlignStack(), Assembly->getDialect(),
                        Assembly->canThrow());
  }
  return Constants.try_emplace(V, Constants.size() + 1).first->second;
}

unsigned Writer::metadata(const Metadata *M) {
  if (!M)
    return 0;
  if (unsigned Id = Nodes.lookup(M))
    return Id;
  if (auto *Location = dyn_cast<DILocation>(M))
    return location(*Location);
  if (auto *String = dyn_cast<MDString>(M)) {
    Definitions.number(Definition::String);
    Definitions.text(String->getString());
  } else if (auto *Wrapper = dyn_cast<ConstantAsMetadata>(M)) {
    Definitions.numbers(Definition::Wrapper, constant(Wrapper->getValue()));
  } else if (auto *Expression = dyn_cast<DIExpression>(M)) {
    Definitions.number(Definition::Expression);
    Definitions.list(Expression->getElements());
  } else if (auto *N = dyn_cast<MDNode>(M)) {
    return node(*N);
  } else {
    return refuse("metadata refers to a local value");
  }
  return Nodes[M] = ++NodeCount;
}

unsigned Writer::line(unsigned Line) {
  if (!Hiding || KeepsLines || !Line)
    return Line;
  auto [Place, IsNew] = Hiding->Places.try_emplace(Line, Hiding->Lines.size());
  if (IsNew)
    Hiding->Lines.push_back(Line);
  return Place->second;
}

unsigned Writer::location(const DILocation &L) {
  unsigned Scope = metadata(L.getRawScope()), InlinedAt = metadata(L.getRawInlinedAt());
  Definitions.numbers(Definition::Location, Scope, InlinedAt, line(L.getLine()), L.getColumn(),
                      L.getAtomGroup(), L.getAtomRank() << 2 | L.isImplicitCode() << 1 | L.isDistinct());
  return Nodes[&L] = ++NodeCount;
}

// LLVM counts the link between a store and its debug record as such a node, but passes make those.
static bool describesSource(const MDNode &N) { return isa<DINode>(N) && !isa<DIAssignID>(N); }

// What a stand-in for a variable has in place of its type: only a size and a sign.
static bool isBareType(const MDNode &N) {
  return isa<DIBasicType>(N) && N.isUniqued() && !cast<DIBasicType>(N).getRawName();
}

unsigned Writer::node(const MDNode &N) {
  bool StandsIn = Hiding ? describesSource(N) && !isBareType(N) : Known && Known->Names.contains(&N);
  // A pass may make a block, which gets its lines from its scope. So that must come first.
  bool IsNewBlock = Known && !StandsIn && isa<DILexicalBlockBase>(N);
  if (Known && !StandsIn && !IsNewBlock && describesSource(N) && !isBareType(N))
    return refuse("a pass has made new debug information");
  // A node that is met again while its operands are written is part of a cycle.
  bool IsInCycle = !Nodes.try_emplace(&N, 0).second;
  if (!isa<DIFile>(N) && !IsNewBlock && (StandsIn || N.isDistinct() || IsInCycle)) {
    unsigned Id = defineNode(N, NodeForm::Shell, {});
    if (auto *Unit = dyn_cast<DICompileUnit>(&N); Unit && !StandsIn)
      Units.push_back(Unit);
    else
      Unfilled.push_back(&N);
    return Id;
  }
  SmallVector<unsigned, 16> Operands;
  for (Metadata *Each : operandsOf(N))
    Operands.push_back(metadata(Each));
  if (unsigned Id = Nodes.lookup(&N))
    return Id;
  return defineNode(N, StandsIn || N.isDistinct() ? NodeForm::Distinct : NodeForm::Uniqued, Operands);
}

// Whether the stand-in for `N` has its class. Passes look into no others.
static bool isSeenByPasses(const MDNode &N) {
  return isa<DILocalScope, DILocalVariable, DILabel, DIFile, DICompileUnit>(N);
}

unsigned Writer::defineNode(const MDNode &N, NodeForm Form, ArrayRef<unsigned> Operands) {
  bool IsHidden = Hiding && describesSource(N) && Form != NodeForm::Uniqued;
  unsigned Class = IsHidden && !isSeenByPasses(N) ? unsigned(Metadata::MDTupleKind) : N.getMetadataID();
  Definitions.numbers(Definition::Node, Class, Form);
  std::pair<StringRef, unsigned> Name = Known ? Known->Names.lookup(&N) : std::pair(StringRef(), 0u);
  if (IsHidden) {
    Name = {MaskName, Hiding->Nodes.size()};
    Hiding->Nodes.push_back(const_cast<MDNode *>(&N));
  }
  Definitions.text(Name.first);
  Definitions.number(Name.second);
  if (Form == NodeForm::Shell)
    Definitions.number(Class == N.getMetadataID() ? N.getNumOperands() : 0);
  else
    Definitions.list(Operands);
  if (auto *Subprogram = dyn_cast<DISubprogram>(&N))
    Subprograms.push_back(Subprogram);

  const void *Flags = nullptr;
  if (isOnlyDeclared(N)) {
    Flags = &cast<DIType>(N).Flags;
    Declared->insert(const_cast<MDNode *>(&N));
  }
  auto Field = [&](auto &Value) {
    using T = std::decay_t<decltype(Value)>;
    if constexpr (std::is_same_v<T, APInt>)
      Definitions.wide(Value);
    else if constexpr (std::is_same_v<T, std::optional<unsigned>>)
      Definitions.number(Value ? *Value + uint64_t(1) : 0);
    else
      Definitions.number(uint64_t(Value) | (&Value == Flags ? DINode::FlagFwdDecl : DINode::FlagZero));
  };
  auto Line = [&](unsigned &Value) { Definitions.number(line(Value)); };
  if (!hasNoFields(Class) && !visitFields(Class, const_cast<MDNode *>(&N), Field, Line))
    refuse("the debug information has a node of an unknown kind");
  return Nodes[&N] = ++NodeCount;
}

// A debugger finds the definition of such a class by its name, in any compile unit.
bool Writer::isOnlyDeclared(const MDNode &N) const {
  auto *Class = Declared ? dyn_cast<DICompositeType>(&N) : nullptr;
  if (!Class || !Class->getRawIdentifier() || Class->isForwardDecl() ||
      Class->getTag() == dwarf::DW_TAG_enumeration_type)
    return false;
  for (const DIScope *Scope = Class; Scope && !isa<DIFile, DICompileUnit>(Scope); Scope = Scope->getScope())
    if (isa<DILocalScope>(Scope) || Scope->getName().empty())
      return false;
  return !Class->getName().contains("(lambda") && !Class->getName().contains("(unnamed");
}

SmallVector<Metadata *, 16> Writer::operandsOf(const MDNode &N) {
  // The checksum of a source file changes with every edit.
  if (auto *File = dyn_cast<DIFile>(&N))
    return {File->getRawFilename(), File->getRawDirectory(), Hiding ? nullptr : File->getRawSource()};
  SmallVector<Metadata *, 16> Operands(N.op_begin(), N.op_end());
  if (isOnlyDeclared(N)) {
    auto &Class = cast<DICompositeType>(N);
    for (Metadata *&Each : Operands)
      if (Each && Each != Class.getRawScope() &&
          (Each == Class.getRawElements() || Each == Class.getRawVTableHolder()))
        Each = nullptr;
  }
  if (!Hiding || !describesSource(N) || isBareType(N))
    return Operands;
  if (!isSeenByPasses(N))
    return {};
  auto *Variable = dyn_cast<DILocalVariable>(&N);
  for (Metadata *&Each : Operands) {
    if (Variable && Each && Each == Variable->getRawType() && Variable->getSizeInBits()) {
      auto *Basic = dyn_cast<DIBasicType>(Each);
      Each = DIBasicType::get(Context, dwarf::DW_TAG_base_type, "", *Variable->getSizeInBits(), 0,
                              Basic ? Basic->getEncoding() : 0, DINode::FlagZero);
    } else if (!isa_and_nonnull<DIFile, DICompileUnit>(Each) &&
               !(isa_and_nonnull<MDString>(Each) && KeepsLines) &&
               !(isa_and_nonnull<DILocalScope>(Each) && !isa<DISubprogram>(N))) {
      Each = nullptr;
    }
  }
  return Operands;
}

void Writer::fill(const MDNode &N, ArrayRef<Metadata *> Operands) {
  SmallVector<unsigned, 16> Ids;
  for (Metadata *Each : Operands)
    Ids.push_back(metadata(Each));
  Definitions.numbers(Definition::Operands, Nodes.lookup(&N));
  Definitions.list(Ids);
}

void Writer::fillShells() {
  while (!Unfilled.empty()) {
    const MDNode &N = *Unfilled.pop_back_val();
    fill(N, operandsOf(N));
  }
}

void Writer::attached(ArrayRef<std::pair<unsigned, MDNode *>> All) {
  Contents.number(All.size());
  for (auto [Kind, N] : All) {
    Contents.number(std::min(Kind, FixedMetadataKinds));
    if (Kind >= FixedMetadataKinds) {
      SmallVector<StringRef, 64> Names;
      Context.getMDKindNames(Names);
      Contents.text(Names[Kind]);
    }
    Contents.number(metadata(N));
  }
}

void Writer::environment(const Module &M) {
  Contents.text(M.getTargetTriple().str());
  Contents.text(M.getDataLayoutStr());
  for (StringRef Name : {"llvm.module.flags", "llvm.errno.tbaa"})
    if (const NamedMDNode *List = M.getNamedMetadata(Name)) {
      SmallVector<const MDNode *> Kept(List->operands());
      // It names functions from all over the module, and only the linker reads it.
      erase_if(Kept, [](const MDNode *N) {
        return N->getNumOperands() == 3 && N->getOperand(1).equalsStr("CG Profile");
      });
      named(Name, Kept);
    }
  if (!Uses.empty())
    refuse("a flag of the module refers to `" + Uses.front().first->getName() + "`");
}

void Writer::header(const GlobalValue &G) {
  Contents.numbers(G.getValueID(), type(G.getValueType()), G.getAddressSpace(), G.getLinkage(),
                   G.getVisibility(), G.getUnnamedAddr(), G.getDLLStorageClass(),
                   G.getThreadLocalMode(), G.isDSOLocal());
  if (G.hasPartition())
    refuse("`" + G.getName() + "` belongs to a partition");
  auto *Object = dyn_cast<GlobalObject>(&G);
  if (!isa<Function, GlobalVariable>(G))
    return;
  Contents.text(G.getSection());
  const Comdat *Group = G.getComdat();
  Contents.text(Group ? Group->getName() : "");
  Contents.numbers(Group ? Group->getSelectionKind() : 0, encode(Object->getAlign()));
  if (auto *F = dyn_cast<Function>(&G)) {
    Contents.numbers(F->getCallingConv(), attributes(F->getAttributes()));
    Contents.text(F->hasGC() ? F->getGC() : "");
  } else {
    auto &V = cast<GlobalVariable>(G);
    auto Checks = V.hasSanitizerMetadata() ? V.getSanitizerMetadata() : GlobalValue::SanitizerMetadata();
    Contents.numbers(V.isConstant(), V.isExternallyInitialized(), attributes(V.getAttributes()),
                     V.getCodeModel() ? *V.getCodeModel() + 1 : 0, V.hasSanitizerMetadata(),
                     Checks.NoAddress, Checks.NoHWAddress, Checks.Memtag, Checks.IsDynInit);
  }
  SmallVector<std::pair<unsigned, MDNode *>> All;
  Object->getAllMetadata(All);
  erase_if(All, [&](auto &Each) {
    if (isa<Function>(G) && !G.isDeclaration())
      return Each.first != LLVMContext::MD_callback && Each.first != LLVMContext::MD_kcfi_type;
    return Each.first == LLVMContext::MD_dbg || Each.first == LLVMContext::MD_associated;
  });
  attached(All);
  if (!Uses.empty())
    refuse("the metadata of `" + G.getName() + "` refers to another global");
}

void Writer::bodies(ArrayRef<GlobalValue *> Globals) {
  for (GlobalValue *G : Globals)
    if (auto *F = dyn_cast<Function>(G)) {
      Functions.insert(F);
      Definitions.numbers(Definition::Blocks, global(*F), F->size());
    }
  SmallPtrSet<const GlobalValue *, 4> Tables;
  for (GlobalValue *G : Globals)
    if (auto *F = dyn_cast<Function>(G)) {
      function(*F);
      for (GlobalVariable *Table : labelTables(*F))
        if (Tables.insert(Table).second)
          variable(*Table);
    }
  for (GlobalValue *G : Globals)
    if (auto *V = dyn_cast<GlobalVariable>(G); V && !Tables.contains(V))
      variable(*V);
    else if (isa<GlobalAlias, GlobalIFunc>(G))
      Contents.numbers(Record::Alias, global(*G)), Contents.number(constant(G->getOperand(0)));
}

void Writer::variable(const GlobalVariable &V) {
  Contents.numbers(Record::Variable, global(V));
  Contents.number(constant(V.getInitializer()));
}

void Writer::attachments(const GlobalObject &G, ArrayRef<std::pair<unsigned, MDNode *>> All) {
  Contents.numbers(Record::Attachments, global(G));
  attached(All);
}

// Describes a function that another part defines, so that calls to it get debug entries.
void Writer::callee(const Function &F) {
  Contents.numbers(Record::Callee, global(F), F.hasLocalLinkage());
  Contents.text(F.getSubprogram()->getName());
  Contents.text(F.getSubprogram()->getLinkageName());
}

void Writer::named(StringRef Name, ArrayRef<const MDNode *> List) {
  Contents.numbers(Record::Named, List.size());
  Contents.text(Name);
  for (const MDNode *N : List)
    Contents.number(metadata(N));
}

void Writer::assembly(const Module &M) {
  Contents.number(Record::Assembly);
  Contents.text(M.getSourceFileName());
  Contents.text(M.getModuleInlineAsm());
}

void Writer::alignment(const GlobalVariable &V) {
  Contents.numbers(Record::Alignment, global(V), encode(V.getAlign()));
}

void Writer::remark(const Remark &R) {
  Contents.numbers(Record::Remark, R.Kind, R.IsVerbose, metadata(R.Place.File), R.Place.Line,
                   R.Place.Column);
  for (StringRef Each : {R.Pass, R.Name, R.FunctionName, R.Message})
    Contents.text(Each);
}

void Writer::function(const Function &F) {
  Locals.clear();
  unsigned Blocks = 0, Values = 0;
  for (const Argument &A : F.args())
    Locals[&A] = Values++;
  for (const BasicBlock &Block : F) {
    Locals[&Block] = Blocks++;
    for (const Instruction &I : Block)
      if (!I.use_empty() || I.isUsedByMetadata())
        Locals[&I] = Values++;
      else
        ++Values;
  }
  Current = F.arg_size();
  Size += Values - Current;

  Contents.numbers(Record::Function, global(F), Values);
  Contents.number(attributes(F.getAttributes()));
  Contents.number(constant(F.hasPersonalityFn() ? F.getPersonalityFn() : nullptr));
  Contents.number(constant(F.hasPrefixData() ? F.getPrefixData() : nullptr));
  Contents.number(constant(F.hasPrologueData() ? F.getPrologueData() : nullptr));
  SmallVector<std::pair<unsigned, MDNode *>> All;
  F.getAllMetadata(All);
  attached(All);
  for (const BasicBlock &Block : F)
    for (const Instruction &I : Block) {
      instruction(I);
      Contents.number(metadata(I.getDebugLoc().getAsMDNode()));
      All.clear();
      I.getAllMetadataOtherThanDebugLoc(All);
      attached(All);
      debugRecords(I);
      ++Current;
    }
}

void Writer::instruction(const Instruction &I) {
  Contents.numbers(I.getOpcode(), type(I.getType()), I.getRawSubclassOptionalData(),
                   I.Value::getSubclassDataFromValue());
  if (auto *Call = dyn_cast<CallBase>(&I))
    return call(*Call);
  if (auto *Switch = dyn_cast<SwitchInst>(&I)) {
    Contents.number(2 + 2 * Switch->getNumCases());
    operand(Switch->getCondition()), operand(Switch->getDefaultDest());
    for (auto &Case : Switch->cases())
      operand(Case.getCaseValue()), operand(Case.getCaseSuccessor());
    return;
  }
  Contents.number(I.getNumOperands());
  for (const Value *Each : I.operands())
    operand(Each);
  if (auto *Phi = dyn_cast<PHINode>(&I))
    for (const BasicBlock *From : Phi->blocks())
      Contents.number(Locals.lookup(From));
  else if (auto *Slot = dyn_cast<AllocaInst>(&I))
    Contents.number(type(Slot->getAllocatedType()));
  else if (auto *Address = dyn_cast<GetElementPtrInst>(&I))
    Contents.number(type(Address->getSourceElementType()));
  else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I))
    Contents.list(Shuffle->getShuffleMask());
  else if (auto *Extract = dyn_cast<ExtractValueInst>(&I))
    Contents.list(Extract->getIndices());
  else if (auto *Insert = dyn_cast<InsertValueInst>(&I))
    Contents.list(Insert->getIndices());
  if (std::optional<SyncScope::ID> Scope = getAtomicSyncScopeID(&I))
    Contents.text(Context.getSyncScopeName(*Scope).value_or(""));
}

// The operands are the callee, the arguments and the successors.
void Writer::call(const CallBase &Call) {
  unsigned Successors = Call.isTerminator() ? Call.getNumSuccessors() : 0;
  Contents.number(1 + Call.arg_size() + Successors);
  operand(Call.getCalledOperand());
  for (const Value *Argument : Call.args())
    operand(Argument);
  for (unsigned I = 0; I < Successors; ++I)
    operand(Call.getSuccessor(I));
  if (const Function *Callee = Call.getCalledFunction())
    ++Uses[Callee];
  Contents.numbers(Successors, type(Call.getFunctionType()));
  Contents.numbers(attributes(Call.getAttributes()), Call.getNumOperandBundles());
  for (unsigned I = 0; I < Call.getNumOperandBundles(); ++I) {
    OperandBundleUse Bundle = Call.getOperandBundleAt(I);
    Contents.text(Bundle.getTagName());
    Contents.number(Bundle.Inputs.size());
    for (const Value *Each : Bundle.Inputs)
      operand(Each);
  }
}

// Each record starts with its kind plus 2, or with 1 for a label. 0 ends the list.
void Writer::debugRecords(const Instruction &I) {
  for (const DbgRecord &Each : I.getDbgRecordRange()) {
    auto *Variable = dyn_cast<DbgVariableRecord>(&Each);
    Contents.numbers(Variable ? unsigned(Variable->getType()) + 2 : 1,
                     metadata(Each.getDebugLoc().getAsMDNode()));
    if (!Variable) {
      Contents.number(metadata(cast<DbgLabelRecord>(Each).getLabel()));
      continue;
    }
    Contents.number(metadata(Variable->getVariable()));
    Contents.number(metadata(Variable->getExpression()));
    metadataOperand(Variable->getRawLocation());
    if (Variable->isDbgAssign()) {
      Contents.number(metadata(Variable->getRawAssignID()));
      Contents.number(metadata(Variable->getAddressExpression()));
      metadataOperand(Variable->getRawAddress());
    }
  }
  Contents.number(0);
}

void Writer::operand(const Value *V) {
  auto Tagged = [&](Operand Tag, uint64_t Number) { Contents.number(Number << 2 | unsigned(Tag)); };
  if (isa<Constant, InlineAsm>(V))
    return Tagged(Operand::Constant, constant(V));
  if (auto *Wrapper = dyn_cast<MetadataAsValue>(V)) {
    Tagged(Operand::Other, unsigned(OtherOperand::Metadata));
    return metadataOperand(Wrapper->getMetadata());
  }
  auto Found = Locals.find(V);
  if (Found == Locals.end())
    return Tagged(Operand::Constant, refuse("an instruction uses a value from outside its function"));
  if (isa<BasicBlock>(V))
    return Tagged(Operand::Block, Found->second);
  if (Found->second < Current)
    return Tagged(Operand::Earlier, Current - Found->second);
  Tagged(Operand::Other, unsigned(OtherOperand::Later));
  Contents.numbers(Found->second, type(V->getType()));
}

void Writer::metadataOperand(const Metadata *M) {
  if (auto *Local = dyn_cast_or_null<LocalAsMetadata>(M)) {
    Contents.number(MetadataOperand::Local);
    operand(Local->getValue());
  } else if (auto *List = dyn_cast_or_null<DIArgList>(M)) {
    Contents.numbers(MetadataOperand::List, List->getArgs().size());
    for (const ValueAsMetadata *Each : List->getArgs())
      operand(Each->getValue());
  } else {
    Contents.numbers(MetadataOperand::Shared, metadata(M));
  }
}

} // namespace passdag::isolate
