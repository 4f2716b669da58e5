import { provisionTools, TOOL_SETS } from './provision.ts';

export default function setUpProject(project) {
  return provisionTools(TOOL_SETS[project.name] ?? []);
}
