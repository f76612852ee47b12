// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Guest driver: works around a fault of QEMU 7.2. While Linux patches its own code, a breakpoint stands in the place.
 * QEMU now and then keeps running its translation of that breakpoint after it has gone, which would kill the kernel. */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/notifier.h>

#include <asm/special_insns.h>

#define INT3 0xcc

static int on_trap(struct notifier_block *self, unsigned long event, void *data) {
    struct pt_regs *regs = ((struct die_args *) data)->regs;
    unsigned long cr0;
    u8 *place;

    if (event != DIE_INT3 || user_mode(regs))
        return NOTIFY_DONE;
    place = (u8 *) regs->ip - 1;
    if (READ_ONCE(*place) == INT3)
        return NOTIFY_DONE;

    /* A write, even one that changes nothing, makes QEMU translate the place anew. */
    cr0 = read_cr0();
    asm volatile("mov %1, %%cr0; lock orb $0, (%0); mov %2, %%cr0" ::"r"(place), "r"(cr0 & ~X86_CR0_WP), "r"(cr0)
                 : "memory", "cc");
    regs->ip--;
    return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = on_trap };

static int __init unstick_init(void) {
    return register_die_notifier(&notifier);
}
module_init(unstick_init);
MODULE_DESCRIPTION("Survives the emulator's stale breakpoints");
MODULE_LICENSE("Dual MIT/GPL");
