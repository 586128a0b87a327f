// The page's own words in French. The questions, and the meanings of their labels, come from the server.
// The space before a colon and inside guillemets is a no-break one.

const count = new Intl.NumberFormat("fr-CA").format;
const agreeing = (number, one, several) => (number < 2 ? one : several);
const counted = (number, one, several = `${one}s`) => `${count(number)} ${agreeing(number, one, several)}`;
const works = (number) => counted(number, "publication");

// The server's messages that a reviewer can meet, each by a part of its English.
export const CAUSES = {
  "Kafka does not answer": "Kafka ne répond pas.",
  "lacks a right in Kafka": "Il manque à ce serveur un droit dans Kafka.",
  "are still loading": "Le chargement n’est pas terminé.",
  "only partly restored": "La restauration des données n’est pas terminée.",
  "too many requests": "Le serveur reçoit trop de demandes.",
  "catalog is being built": "Le catalogue est en construction.",
  "Queues need the catalog": "Les files d’attente ont besoin du catalogue, que ce serveur n’a pas.",
  "works cannot be listed": "Ses publications ne peuvent pas être listées. Le journal du serveur en donne la raison.",
  "has reached its limit of": "Cette publication a atteint le nombre maximal d’avis.",
  "only an adjudicator can rule": "Il faut être arbitre pour trancher.",
  "is not a question": "Cette question ne figure plus dans le guide.",
  "is not a label": "Cette réponse ne figure plus dans le guide.",
  "one of your practice works": "Cette publication fait partie de vos exercices : votre avis ne peut donc pas compter.",
};

export function cause(message) {
  const known = Object.keys(CAUSES).find((part) => message.includes(part));
  return CAUSES[known] ?? "La version anglaise de la page en donne la raison.";
}

export const TEXTS = {
  product: "Évaluation MétaCan",
  loading: "Chargement…",

  saved: "Tout est enregistré",
  saving: "Enregistrement…",
  waiting: (answers) => counted(answers, "réponse en attente", "réponses en attente"),
  serverDown: "Le serveur est indisponible pour le moment. La page continue d’essayer.",
  storedInBrowser: "Vos réponses attendent dans ce navigateur. Vous pouvez le fermer, sauf en navigation privée.",
  storedOnlyInTab: "Ce navigateur ne peut pas conserver vos réponses : gardez cet onglet ouvert jusqu’à leur enregistrement.",
  refused: (answer, title) => `La réponse « ${answer} » pour « ${title} » n’a pas été enregistrée.`,
  noteRefused: (title) => `Cette note pour « ${title} » n’a pas été enregistrée.`,
  superseded: "Vous en avez donné une plus récente, dans un autre onglet ou sur un autre appareil.",
  resend: "Renvoyer",
  discard: "Abandonner",
  outdated: (answers) => `Un avis avait changé. Les avis sont maintenant : ${answers || "aucun"}.`,
  overruled: (title) =>
    `Votre correction pour « ${title} » est enregistrée, mais un arbitre a tranché cette question, et sa décision ` +
    "demeure. Si les avis s’accordent maintenant contre elle, elle lui sera soumise de nouveau.",
  guideChanged: "Le guide a été modifié. Les questions affichées en tiennent compte.",
  dismiss: "Fermer",

  noLink: "Ouvrez votre lien personnel",
  noLinkHelp: "Il faut le lien que la personne responsable vous a envoyé. Si vous n’en avez pas, demandez-le-lui.",
  viewersLink: "Ce lien sert à la consultation",
  viewersLinkHelp:
    "Il n’ouvre que le tableau de bord. Pour évaluer, demandez un autre lien à la personne responsable.",
  badLink: "Ce lien ne fonctionne pas",
  badLinkHelp:
    "Vérifiez que vous l’avez copié en entier. Si oui, il a été révoqué : demandez-en un nouveau à la personne responsable.",
  cannotOpen: "Le serveur est indisponible pour le moment",
  cannotOpenHelp: "La page continue d’essayer. Si cela dure, prévenez la personne responsable.",
  waitForLink: (answers) =>
    `${counted(answers, "réponse sera enregistrée", "réponses seront enregistrées")} ` +
    "quand vous ouvrirez votre nouveau lien dans ce navigateur.",

  toDo: "Ce qu’il y a à faire",
  signedInAs: "Vous évaluez sous le nom de ",
  blind: "Vous ne voyez aucune étiquette attribuée par la machine, et vous répondez sans voir les réponses des autres.",
  noTasks: "Il n’y a encore rien à évaluer. Les tâches paraîtront ici dès leur ouverture.",
  sample: "Échantillon",
  queue: "File d’attente",
  conflicts: "Désaccords",
  conflictsAbout:
    "Les publications sur lesquelles les avis diffèrent, et qu’il vous revient de trancher. Celles où figure le vôtre peuvent être laissées à la personne responsable.",
  taskAbout: (kind, size, questions, finished) =>
    `${kind} de ${works(size)}, avec ${counted(questions, "question")}. Terminées par l’équipe : ${count(finished)}.`,
  unready: "Cette tâche ne peut pas être ouverte pour le moment.",
  progress: (yours, left) => `${counted(yours, "faite")}, ${count(left)} à faire`,
  yourProgress: "Votre progression",
  signOut: "Se déconnecter de ce navigateur",
  signOutAnyway: (answers) =>
    `Vous avez ${counted(answers, "réponse en attente", "réponses en attente")}. Après la déconnexion, rien ne sera ` +
    "enregistré avant que vous ne rouvriez votre lien dans ce navigateur. Se déconnecter quand même?",
  allTasks: "Toutes les tâches",

  noTitle: "Sans titre",
  noAbstract: "Aucun résumé n’est disponible ici.",
  others: (authors) => `et ${count(authors)} autres`,
  synthetic: "Notice synthétique",
  syntheticAnswers: "synthétique",
  guideHelp: "Ce que dit le guide",
  labelsHelp: "Ce que dit le guide sur ces réponses, au complet",
  ours: "* C’est notre lecture : la grille de MétaCan ne donne que le nom.",
  true: "Oui",
  false: "Non",
  unsure: "Incertain",
  yesKey: "O",
  unsureKey: "I",
  clear: "Retirer",
  note: "Note",
  theirNotes: "Les notes jointes aux avis",
  noNotes: "Aucune note n’est jointe aux avis",
  theirsChanged: "Un avis vient de changer. Relisez avant de trancher.",
  settled: "Vous n’avez plus à trancher ici. Les avis s’accordent maintenant, ou un autre arbitre s’en occupe.",
  challenged: (ruling) =>
    `La décision est « ${ruling} », et les avis se sont depuis accordés contre elle. Confirmez-la ou changez-la.`,
  tooSoon: "Un appui est venu trop tôt, et n’a rien fait.",
  typedIntoNote: "Ce que vous avez tapé est allé dans la note, sans répondre à rien. Échap quitte la note.",
  back: "Précédente",
  next: "Suivante",
  skip: "Passer",
  skipped: "mise de côté",
  last: (answers) => `Dernière : ${answers} ·`,
  earlierWork: "Vous avez déjà vu cette publication. Tout changement est enregistré aussitôt.",
  deleteKey: "Suppr",
  escapeKey: "Échap",
  keyQuestion: "question",
  keyClear: "retirer",
  keyLeaveNote: "quitter la note",

  practiceAbout: (size, questions) =>
    `Exercice sur ${works(size)}, avec ${counted(questions, "question")}. Après chaque réponse, vous voyez ` +
    "celle que l’équipe a retenue. Les vôtres ne comptent que pour votre résultat.",
  practiceHint: "Ceci est un exercice. Seule votre première réponse est notée.",
  score: (right, answers) => `Résultat : ${count(right)} sur ${count(answers)}`,
  checking: "Vérification…",
  checkedLater: "La réponse retenue paraîtra dès que la vôtre sera enregistrée. Vous pouvez continuer et y revenir.",
  matches: "Votre réponse concorde.",
  differs: "Votre réponse diffère.",
  notSettled: "Votre réponse est enregistrée, mais il n’y a plus de réponse retenue à afficher.",
  yourAnswer: "Votre réponse",
  settledAnswer: "Réponse retenue",
  continue: "Continuer",

  done: "Il ne vous reste rien ici",
  doneHelp: "Merci.",
  othersHaveThem: "D’autres ont ouvert les publications restantes. Celles qui seront laissées paraîtront ici.",
  unskip: (number) => `Revoir ${counted(number, "publication mise de côté", "publications mises de côté")}`,
  closed: "Cette tâche n’est pas ouverte",
  closedHelp: "La personne responsable l’a peut-être fermée. Vos réponses sont conservées.",
  notAdjudicator: "Cette page est réservée aux arbitres",
  notAdjudicatorHelp: "Si vous devez trancher les désaccords, demandez un lien d’arbitre à la personne responsable.",
  noMoreLoaded: "Aucune autre publication n’est chargée",
  noMoreLoadedHelp: "La suivante paraîtra dès que le serveur l’enverra.",

  yourAnswers: "Vos réponses",
  answered: (number) => `${works(number)}, de la plus récente à la plus ancienne. Ouvrez-en une pour la corriger.`,
  noAnswers: "Vous n’avez encore évalué aucune publication.",
  ruling: "Décision",
  more: "En voir plus",
};
