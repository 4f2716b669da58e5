// Export's records: a row key and a protobuf Result. Generated code would allocate an object for each cell.
import { BYTES_CLASS } from './sequence-file.ts';

export const EXPORT_CLASSES = { keyClass: BYTES_CLASS, valueClass: 'org.apache.hadoop.hbase.client.Result' };

// Protobuf tags: (field number << 3) | wire type.
export const CELL = 0x0a;
export const ROW = 0x0a;
export const FAMILY = 0x12;
export const QUALIFIER = 0x1a;
export const TIMESTAMP = 0x20;
export const TYPE = 0x28;
export const VALUE = 0x32;
export const TAGS = 0x3a;
