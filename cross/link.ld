/* Added to the linker's own layout. A panic aborts, so nothing ever reads an unwind table. */
SECTIONS {
  /DISCARD/ : { *(.eh_frame .eh_frame_hdr .ARM.exidx* .ARM.extab* .gcc_except_table* .comment .pdr) }
} INSERT AFTER .bss;

/* The runner's two large buffers go last, so that all small variables share one page. */
SECTIONS {
  .buffers (NOLOAD) : { *(.bss.*4SINK*) *(.bss.*7STRINGS*) }
} INSERT AFTER .bss;
