// The page in French, with the questions and their labels. The meanings follow `triage/meanings.py`.
// The space before a colon and inside guillemets is a no-break one.

const count = new Intl.NumberFormat("fr-CA").format;
const agreeing = (number, one, several) => (number < 2 ? one : several);
const counted = (number, one, several = `${one}s`) => `${count(number)} ${agreeing(number, one, several)}`;
const works = (number) => counted(number, "publication");

// A title, and a meaning.
export const QUESTIONS = {
  metaresearch: [
    "Est-ce de la métarecherche?",
    "Le sujet est la recherche elle-même. Appliquer ou inventer une méthode ne suffit pas.",
  ],
  metaepi_narrow: [
    "Est-ce de la méta-épidémiologie au sens strict?",
    "Elle compare de nombreuses études cliniques pour savoir quelles caractéristiques influent sur leurs résultats.",
  ],
  metaepi_broad: [
    "Est-ce de la méta-épidémiologie au sens large?",
    "Elle compte et compare des études, là où d’autres recherches ont des patients.",
  ],
  bibliometrics: ["Est-ce de la bibliométrie?", "Elle mesure un ensemble de publications, par exemple par leurs citations."],
  sts: [
    "Relève-t-elle des études sur les sciences et les technologies?",
    "Elle envisage la science ou la technologie, passée ou présente, comme une activité de la société.",
  ],
  scholarly_communication: [
    "Porte-t-elle sur la communication savante?",
    "Son sujet est la façon dont les travaux savants circulent, par écrit ou autrement.",
  ],
  open_science: [
    "Porte-t-elle sur la science ouverte?",
    "Son sujet est de permettre à tous d’accéder à la recherche, ou d’y prendre part.",
  ],
  research_integrity: [
    "Porte-t-elle sur l’intégrité de la recherche?",
    "Son sujet est la fraude, les mauvaises pratiques, les rétractations, la qualité d’auteur ou l’éthique de la publication.",
  ],
  insufficient_payload: [
    "La notice est-elle impossible à juger?",
    "La notice est trop abîmée ou trop vide pour être jugée, comme un pourriel ou un texte passe-partout.",
  ],
  about_ca_system: [
    "Porte-t-elle sur le système de recherche canadien?",
    "Elle examine la recherche au Canada. Y avoir été menée ne suffit pas.",
  ],
  about_ca_topic: ["Porte-t-elle sur un sujet canadien?", "Le Canada fait partie de ce qu’elle examine."],
  domain: ["De quel domaine de la métarecherche relève-t-elle?", "Seule la métarecherche en a un. Choisissez le principal."],
  study_design: ["Quel est son devis d’étude?", "Choisissez le devis dont viennent ses principaux résultats."],
  genre: ["Quel est son genre?", "Choisissez le type de publication qui lui convient le mieux."],
};

// A name, and a meaning.
export const LABELS = {
  domain: {
    not_metaresearch: ["Pas de la métarecherche", "Ce n’est pas de la métarecherche, donc elle n’a pas de domaine."],
    methods: ["Méthodes", "Comment les études sont conçues et analysées, et ce qui les biaise."],
    reporting: ["Présentation des résultats", "L’exhaustivité des comptes rendus, et les normes qui les régissent."],
    reproducibility: ["Reproductibilité", "La réplication des résultats, et le partage des données et du code."],
    evaluation: ["Évaluation", "Comment la recherche est jugée, par les pairs ou par des indicateurs."],
    incentives: ["Incitatifs", "Ce qui vaut aux chercheurs un financement, une promotion ou des honneurs."],
  },
  study_design: {
    randomized_trial: ["Essai randomisé", "Le hasard décide qui reçoit quelle intervention."],
    nonrandomized_trial: ["Essai non randomisé", "Les chercheurs attribuent une intervention, mais pas au hasard."],
    observational: ["Étude observationnelle", "Les chercheurs observent ce qui se passe, sans rien attribuer."],
    systematic_review: [
      "Revue systématique",
      "Toutes les études sur une question sont recherchées et évaluées selon une méthode déclarée.",
    ],
    meta_analysis: ["Méta-analyse", "Les résultats de plusieurs études sont combinés en une seule estimation."],
    case_report: ["Rapport de cas", "Un cas, ou quelques-uns, sont décrits."],
    qualitative: ["Étude qualitative", "Des entretiens, des textes ou des notes de terrain sont interprétés.*"],
    simulation_or_modeling: ["Simulation ou modélisation", "Les résultats viennent d’un modèle informatique ou mathématique.*"],
    bench_or_experimental: ["Laboratoire ou expérience", "Les résultats viennent d’un laboratoire ou d’une expérience technique.*"],
    theoretical_or_conceptual: ["Théorique ou conceptuel", "Elle développe des idées ou des preuves, sans nouvelles données.*"],
    not_applicable: ["Sans objet", "Elle ne rapporte aucune étude : un éditorial, un jeu de données ou un logiciel, par exemple."],
    design_other: ["Autre devis", "Une étude dont le devis ne figure pas ici.*"],
  },
  genre: {
    empirical: ["Empirique", "Elle présente de nouveaux résultats tirés de données.*"],
    review: ["Synthèse", "Elle fait le point sur des travaux antérieurs.*"],
    methods: ["Méthodes", "Elle présente ou met à l’essai une méthode.*"],
    commentary: ["Commentaire", "Elle donne une opinion, ou répond à une autre publication.*"],
    editorial: ["Éditorial", "Elle parle au nom d’une revue ou de sa rédaction.*"],
    protocol: ["Protocole", "Elle décrit une étude qui reste à faire.*"],
    dataset: ["Jeu de données", "C’est un jeu de données, ou sa description.*"],
    software: ["Logiciel", "C’est un logiciel, ou sa description.*"],
    other: ["Autre", "Elle est d’un type qui ne figure pas ici.*"],
  },
};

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
  yesWhen: (meaning) => `Oui signifie : ${meaning[0].toLowerCase()}${meaning.slice(1)}`,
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
