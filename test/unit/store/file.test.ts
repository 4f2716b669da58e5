import { createUnusedRoot } from '../../support/roots.ts';
import { testFileSystemContract, testStoreContract } from '../../support/store-contract.ts';

testStoreContract(() => createUnusedRoot('disk'));
testFileSystemContract(() => createUnusedRoot('disk'));
