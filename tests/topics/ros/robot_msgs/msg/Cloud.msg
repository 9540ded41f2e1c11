Header header
Field[] fields
uint32 point_step
bool is_dense
uint8[] data
