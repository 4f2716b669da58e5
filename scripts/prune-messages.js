// Reduces protobufjs's JSON description of Temporal's API, since each thread builds every type in it at start-up.
import protobuf from 'protobufjs/light.js';

/** Keeps the enums, the RPCs that `keepsMethod` accepts, the types that `keepsType` accepts, and all that they refer to. */
export function pruneMessages(json, { keepsType, keepsMethod }) {
  const root = new protobuf.Root().addJSON(json).resolveAll();
  const kept = new Set();
  function keep(object) {
    if (!object || kept.has(object.fullName)) return;
    kept.add(object.fullName);
    keep(object.parent);
    for (const field of object.fieldsArray ?? []) keep(field.resolvedType);
    keep(object.resolvedRequestType);
    keep(object.resolvedResponseType);
  }
  function visit(object) {
    const isTopLevelEnum = object instanceof protobuf.Enum && !(object.parent instanceof protobuf.Type);
    const isSelected = object instanceof protobuf.Type && keepsType(object.fullName.slice(1));
    if (isTopLevelEnum || isSelected || object instanceof protobuf.Service) keep(object);
    for (const method of object.methodsArray ?? []) if (keepsMethod(method.fullName.slice(1))) keep(method);
    for (const child of object.nestedArray ?? []) visit(child);
  }
  visit(root);

  function filter(members, prefix) {
    const entries = Object.entries(members).filter(([name]) => kept.has(`${prefix}.${name}`));
    return Object.fromEntries(entries.map(([name, member]) => [name, strip(member, `${prefix}.${name}`)]));
  }
  // Options on anything but a field or an enum are for other code generators.
  function strip({ options, parsedOptions: _, nested, methods, ...rest }, name) {
    return {
      ...rest,
      options: rest.values && options,
      nested: nested && filter(nested, name),
      methods: methods && filter(methods, name),
    };
  }
  return filter(json, '');
}
