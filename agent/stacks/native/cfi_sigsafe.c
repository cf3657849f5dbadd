/* Runs call frame programs (DWARF 5, section 6.4) for the three registers that a walk follows. */
#include "stacks/native/cfi.h"

#include "arch/arch.h"
#include "jvmpulse/util.h"

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These three have an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

enum operation {
    OP_DEREF = 0x06,
    OP_AND = 0x1a,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_GE = 0x2a,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
};

struct machine {
    struct reader in;
    const struct cfi_entry *entry;
    uint64_t pc;
    uint64_t location;
    struct cfi_rule rule;
    struct cfi_rule initial;
    struct cfi_rule remembered[8];
    size_t remembered_count;
};

static const struct cfi_value UNKNOWN = {.base = CFI_UNKNOWN};

static struct cfi_value value_of(enum cfi_base base, uint64_t offset)
{
    if ((int64_t)offset != (int32_t)offset)
        return UNKNOWN;
    return (struct cfi_value){.base = base, .offset = (int32_t)offset};
}

static struct cfi_value register_plus(uint64_t number, uint64_t offset)
{
    if (number == DWARF_SP)
        return value_of(CFI_SP, offset);
    return value_of(number == DWARF_FP ? CFI_FP : CFI_UNKNOWN, offset);
}

static struct cfi_value load(struct cfi_value address)
{
    if (address.loaded)
        return UNKNOWN;
    address.loaded = true;
    return address;
}

static struct cfi_value add(struct cfi_value value, uint64_t amount)
{
    if (!value.loaded)
        return value_of(value.base, value.offset + amount);
    return __builtin_add_overflow(value.addend, (int64_t)amount, &value.addend) ? UNKNOWN : value;
}

static struct cfi_value combine(uint8_t operation, struct cfi_value left, struct cfi_value right)
{
    if (right.base != CFI_CONSTANT || right.loaded)
        return UNKNOWN;
    if (operation == OP_PLUS)
        return add(left, right.offset);
    if (left.base != CFI_CONSTANT || left.loaded)
        return UNKNOWN;
    if (operation == OP_AND)
        return value_of(CFI_CONSTANT, left.offset & right.offset);
    if (operation == OP_GE)
        return value_of(CFI_CONSTANT, left.offset >= right.offset);
    if (operation == OP_SHL && (uint32_t)right.offset < 32)
        return value_of(CFI_CONSTANT, (uint64_t)left.offset << right.offset);
    return UNKNOWN;
}

/*
 * Reduces an expression to a value. That covers those of PLT stubs (which ask for the low bits of
 * the program counter), signal trampolines, realigned stacks and OpenSSL's assembly.
 */
static struct cfi_value reduce(struct machine *machine, uint64_t end)
{
    struct reader *in = &machine->in;
    struct cfi_value stack[8] = {{.base = CFI_CFA}};
    size_t top = 0;
    while (!in->failed && in->at < end && top + 1 < JP_COUNT(stack)) {
        const uint8_t operation = reader_byte(in);
        if (operation >= OP_LIT0 && operation <= OP_LIT31) {
            stack[++top] = value_of(CFI_CONSTANT, operation - OP_LIT0);
        } else if (operation == OP_BREG0 + DWARF_PC) {
            stack[++top] = value_of(CFI_CONSTANT, (machine->pc + reader_sleb(in)) & INT32_MAX);
        } else if (operation >= OP_BREG0 && operation <= OP_BREG31) {
            stack[++top] = register_plus(operation - OP_BREG0, reader_sleb(in));
        } else if (operation == OP_DEREF) {
            stack[top] = load(stack[top]);
        } else if (operation == OP_PLUS_UCONST) {
            stack[top] = add(stack[top], reader_uleb(in));
        } else if (top > 0) {
            top--;
            stack[top] = combine(operation, stack[top], stack[top + 1]);
        } else {
            return UNKNOWN;
        }
        if (stack[top].base == CFI_UNKNOWN)
            return UNKNOWN;
    }
    return in->at == end ? stack[top] : UNKNOWN;
}

static struct cfi_value read_expression(struct machine *machine)
{
    struct reader *in = &machine->in;
    const uint64_t size = reader_uleb(in);
    const uint64_t end = in->at + size;
    const struct cfi_value value = reduce(machine, end);
    reader_skip(in, end - in->at);
    return value;
}

static uint64_t read_offset(struct machine *machine, bool is_signed)
{
    const uint64_t factor =
        is_signed ? (uint64_t)reader_sleb(&machine->in) : reader_uleb(&machine->in);
    return factor * (uint64_t)machine->entry->data_alignment;
}

static void set_register(struct machine *machine, uint64_t number, struct cfi_value value)
{
    if (number == machine->entry->return_column)
        machine->rule.pc = value;
    else if (number == DWARF_FP)
        machine->rule.fp = value;
}

/* What an instruction says of the register that is its first operand. */
static struct cfi_value read_register_rule(struct machine *machine, uint8_t code, uint64_t number)
{
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        return load(value_of(CFI_CFA, read_offset(machine, code == CFA_OFFSET_EXTENDED_SF)));
    case CFA_VAL_OFFSET:
    case CFA_VAL_OFFSET_SF:
        return value_of(CFI_CFA, read_offset(machine, code == CFA_VAL_OFFSET_SF));
    case CFA_RESTORE_EXTENDED:
        return number == DWARF_FP ? machine->initial.fp : machine->initial.pc;
    case CFA_UNDEFINED:
        return value_of(CFI_UNDEFINED, 0);
    case CFA_SAME_VALUE:
        return register_plus(number, 0);
    case CFA_REGISTER:
        return register_plus(reader_uleb(&machine->in), 0);
    case CFA_EXPRESSION:
        return load(read_expression(machine));
    case CFA_VAL_EXPRESSION:
        return read_expression(machine);
    default:
        machine->in.failed = true;
        return UNKNOWN;
    }
}

static void change_register(struct machine *machine, uint8_t code, uint64_t number)
{
    set_register(machine, number, read_register_rule(machine, code, number));
}

static void advance(struct machine *machine, uint64_t steps)
{
    machine->location += steps * machine->entry->code_alignment;
}

static void remember(struct machine *machine)
{
    if (machine->remembered_count == JP_COUNT(machine->remembered))
        machine->in.failed = true;
    else
        machine->remembered[machine->remembered_count++] = machine->rule;
}

static void recall(struct machine *machine)
{
    if (machine->remembered_count == 0)
        machine->in.failed = true;
    else
        machine->rule = machine->remembered[--machine->remembered_count];
}

static void execute_extended(struct machine *machine, uint8_t code)
{
    struct reader *in = &machine->in;
    struct cfi_value *cfa = &machine->rule.cfa;
    switch (code) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        advance(machine, reader_unsigned(in, 1U << (code - CFA_ADVANCE_LOC1)));
        break;
    case CFA_REMEMBER_STATE:
        remember(machine);
        break;
    case CFA_RESTORE_STATE:
        recall(machine);
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF: {
        const uint64_t base = reader_uleb(in);
        *cfa = register_plus(base, code == CFA_DEF_CFA ? reader_uleb(in) : read_offset(machine, 1));
        break;
    }
    case CFA_DEF_CFA_REGISTER:
        *cfa = register_plus(reader_uleb(in), cfa->offset);
        break;
    case CFA_DEF_CFA_OFFSET:
        *cfa = value_of(cfa->base, reader_uleb(in));
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        *cfa = value_of(cfa->base, read_offset(machine, true));
        break;
    case CFA_DEF_CFA_EXPRESSION:
        *cfa = read_expression(machine);
        break;
    case CFA_GNU_ARGS_SIZE:
        reader_uleb(in);
        break;
    default:
        change_register(machine, code, reader_uleb(in));
    }
}

static void execute(struct machine *machine, uint8_t code)
{
    const uint8_t operand = code & CFA_OPERAND_MASK;
    switch (code & ~CFA_OPERAND_MASK) {
    case CFA_ADVANCE_LOC:
        advance(machine, operand);
        break;
    case CFA_OFFSET:
        change_register(machine, CFA_OFFSET_EXTENDED, operand);
        break;
    case CFA_RESTORE:
        change_register(machine, CFA_RESTORE_EXTENDED, operand);
        break;
    default:
        execute_extended(machine, code);
    }
}

bool cfi_rule_at(const struct source *source, const struct cfi_entry *entry, uint64_t pc,
                 struct cfi_rule *rule)
{
    struct machine machine = {
        .entry = entry, .pc = pc, .location = entry->function, .rule.fp.base = CFI_FP};
    for (size_t i = 0; i < JP_COUNT(entry->programs); i++) {
        machine.initial = machine.rule;
        reader_open(&machine.in, source, entry->programs[i].start);
        reader_limit(&machine.in, entry->programs[i].end - entry->programs[i].start);
        while (reader_has_more(&machine.in) && machine.location <= pc)
            execute(&machine, reader_byte(&machine.in));
        if (machine.in.failed)
            return false;
    }
    *rule = machine.rule;
    return true;
}
