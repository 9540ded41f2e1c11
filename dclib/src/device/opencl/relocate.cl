// Relocates a snapshot from `old`, one step for each work-item. None reads the base, so one may
// write it.
__kernel void hpvm_dc_relocate(__global unsigned long* buf, unsigned long old) {
  const unsigned long step = get_global_id(0);
  if (step < hpvm_dc_steps(buf)) {
    hpvm_dc_take_step(buf, step, (unsigned long)buf - old);
  }
  if (step == 0) {
    buf[HPVM_DC_AT_BASE] = (unsigned long)buf;
  }
}
